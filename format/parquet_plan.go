package format

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
)

const (
	// maxParquetDepth is low, since DuckDB's time doubles with every level of nested lists.
	maxParquetDepth   = 16
	maxParquetColumns = 2048
	// maxDecimalDigits is what 256 bits hold, the widest decimal that readers know.
	maxDecimalDigits = 76
	durationSize     = 12
	uuidSize         = 16
)

var parquetTypeNames = [...]string{
	avro.Null: "null", avro.Boolean: "boolean", avro.Int: "int", avro.Long: "long", avro.Float: "float",
	avro.Double: "double", avro.Bytes: "bytes", avro.String: "string", avro.Fixed: "fixed", avro.Enum: "string",
	avro.Record: "record", avro.Array: "array", avro.Map: "map", avro.Union: "union",
}

// parquetPlanner chooses the fields for a schema. A record, array or map that Parquet
// cannot express becomes one column of JSON.
type parquetPlanner struct {
	plans planner
	// raw leaves out logical types and widens ints, so that any value fits.
	raw     bool
	depth   int
	columns int
	within  []*avro.Type
}

// planParquet flattens the deepest levels to JSON until the columns are few enough:
// a short schema that reuses its types can stand for any number of them.
func planParquet(plans planner, root *plan, raw bool) (*parquetLayout, error) {
	for depth := maxParquetDepth; ; depth-- {
		p := parquetPlanner{plans: plans, raw: raw, depth: depth}
		if field := p.field("", root); p.columns <= maxParquetColumns {
			return newParquetLayout(field)
		}
	}
}

func (p *parquetPlanner) field(name string, source *plan) *parquetField {
	if source.kind == avro.Union {
		return p.union(name, source)
	}
	f := &parquetField{Name: name, Type: parquetTypeNames[source.kind], source: source}
	switch {
	case source.kind < avro.Record:
		p.leaf(f, source.source)
	case !p.expressible(source):
		f.Type = "json"
	default:
		p.within = append(p.within, source.source)
		f.Members = p.members(source)
		p.within = p.within[:len(p.within)-1]
		return f
	}
	p.columns++
	return f
}

func (p *parquetPlanner) members(source *plan) (members []*parquetField) {
	switch source.kind {
	case avro.Array:
		return []*parquetField{p.field("", source.elem)}
	case avro.Map:
		p.columns++
		return []*parquetField{{Type: "string"}, p.field("", source.elem)}
	}
	for _, field := range source.fields {
		if !field.excluded {
			members = append(members, p.field(field.name, field.plan))
		}
	}
	return members
}

func (p *parquetPlanner) expressible(source *plan) bool {
	if len(p.within) >= p.depth || p.columns > maxParquetColumns || source.excluded || slices.Contains(p.within, source.source) {
		return false
	}
	// All items have the same columns, so an exclusion can drop an item but not a part of one.
	for _, item := range source.special {
		if !item.excluded && p.excludesPart(item) {
			return false
		}
	}
	names := map[string]bool{}
	for _, field := range source.fields {
		if field.excluded {
			continue
		}
		if field.name == "" || names[field.name] {
			return false
		}
		names[field.name] = true
	}
	return source.kind != avro.Record || len(names) > 0
}

func (p *parquetPlanner) excludesPart(source *plan) bool {
	if p.plans[source.source] == source { // the plain plan
		return false
	}
	return source.excluded || len(source.special) > 0 || slices.ContainsFunc(source.branches, p.excludesPart) ||
		slices.ContainsFunc(source.fields, func(field fieldPlan) bool { return p.excludesPart(field.plan) })
}

// union gives a group of optional members, or the only type besides null.
func (p *parquetPlanner) union(name string, source *plan) *parquetField {
	f := &parquetField{Type: "union"}
	branches := []int{}
	var nullable bool
	taken := map[string]bool{}
	for _, branch := range source.branches {
		if branch.kind == avro.Null {
			branches, nullable = append(branches, -1), true
			continue
		}
		member := p.field(unionMemberName(branch.source, len(f.Members), taken), branch)
		member.Optional = true
		branches, f.Members = append(branches, len(f.Members)), append(f.Members, member)
	}
	switch len(f.Members) {
	case 0:
		p.columns++
		f.Type, nullable = "null", true
	case 1:
		f = f.Members[0]
	}
	f.Name, f.Optional, f.branches = name, nullable, branches
	return f
}

// unionMemberName is the type's name without its namespace, made unique in any letter case.
func unionMemberName(t *avro.Type, index int, taken map[string]bool) string {
	name := t.Name[strings.LastIndexByte(t.Name, '.')+1:]
	if name == "" {
		name = parquetTypeNames[t.Kind]
	}
	for taken[strings.ToLower(name)] {
		name += "_" + strconv.Itoa(index)
	}
	taken[strings.ToLower(name)] = true
	return name
}

func (p *parquetPlanner) leaf(f *parquetField, t *avro.Type) {
	f.Optional, f.Size = t.Kind == avro.Null, t.Size
	switch {
	case t.Kind == avro.Fixed && t.Size == 0:
		f.Type = "bytes"
	case p.raw && t.Kind == avro.Int:
		f.Type = "long"
	case p.raw:
	case t.Logical == "decimal" && validDecimal(t):
		f.Type, f.Precision, f.Scale = t.Logical, t.Precision, t.Scale
	case t.Logical == "uuid" && t.Size == uuidSize, t.Logical == "duration" && t.Size == durationSize,
		(t.Kind == avro.Int || t.Kind == avro.Long) && parquetTypes[t.Logical].kind == t.Kind:
		f.Type = t.Logical
	}
}

func validDecimal(t *avro.Type) bool {
	if t.Precision < 1 || t.Precision > maxDecimalDigits || t.Scale < 0 || t.Scale > t.Precision {
		return false
	}
	digits := int(float64(8*t.Size-1) * math.Log10(2))
	return t.Kind == avro.Bytes || t.Kind == avro.Fixed && t.Precision <= digits && t.Size <= decimalSize(t.Precision)
}

// decimalSize is the most bytes that readers take for a decimal of that precision.
func decimalSize(precision int) int {
	if precision <= maxDecimalDigits/2 {
		return 16
	}
	return 32
}
