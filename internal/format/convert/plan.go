package convert

import (
	"slices"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
)

// Plan is a schema type, compiled: all that can be decided without seeing a record is decided.
type Plan struct {
	Kind     avro.Kind
	Type     *avro.Type
	Excluded bool
	// IsPadded has a decimal printed in its fewest bytes.
	IsPadded bool
	Fields   []FieldPlan
	Branches []*Plan
	Elem     *Plan
	// Special holds the array indexes and map keys that an exclusion names. It is nil if all items are as Elem says.
	Special map[string]*Plan
	others  *Plan
	// shapes is set on a union whose branch decides the columns.
	shapes  bool
	logical bool
	// size is that of a float or a double, with its branch if it [Usual]ly has one.
	size int
}

var numberSizes = map[avro.Kind]int{avro.Float: 4, avro.Double: 8}

// SecondBranch is the byte by which a union chooses that.
const SecondBranch = 2

// Usual gives the kind of a type that is no logical one, or else Null. Of a union of null and a second branch,
// it gives that of the branch. Nearly all values are of such types, so they are worth a short way.
func Usual(t *avro.Type) avro.Kind {
	if len(t.Branches) == 2 && t.Branches[0].Kind == avro.Null {
		t = t.Branches[1]
	}
	if t.Logical != "" {
		return avro.Null
	}
	return t.Kind
}

// FieldPlan is the plan of a record's field.
type FieldPlan struct {
	*Plan
	Name  string
	label []byte // what precedes the value in JSON
}

// Planner remembers plain plans, which keeps recursive and much-reused types small.
type Planner map[*avro.Type]*Plan

// CompileRoot plans a whole record. Exclude holds names as [Spelled] takes them.
func (known Planner) CompileRoot(schema *avro.Type, exclude []string) *Plan {
	return known.compile(schema, Spelled(schema, exclude))
}

// compile plans a type. Exclude holds dotted paths from it; the empty path is the type itself.
func (known Planner) compile(t *avro.Type, exclude []string) *Plan {
	if p, ok := known[t]; ok && len(exclude) == 0 {
		return p
	}
	p := &Plan{Kind: t.Kind, Type: t, logical: t.Logical != "", Excluded: slices.Contains(exclude, "")}
	if p.Excluded {
		return p
	}
	if size, isNumber := numberSizes[Usual(t)]; isNumber {
		p.size = size + len(t.Branches)/2
	}
	if len(exclude) == 0 {
		known[t] = p
	}
	for _, field := range t.Fields {
		label := append(appendJSONString(nil, []byte(field.Name), MaxRowSize), ':')
		p.Fields = append(p.Fields, FieldPlan{known.compile(field.Type, Below(exclude, field.Name)), field.Name, label})
	}
	for _, branch := range t.Branches {
		p.Branches = append(p.Branches, known.compile(branch, exclude))
		p.shapes = p.shapes || branch.Nests() || branch.HoldsJSON()
	}
	if t.Elem != nil {
		known.compileItems(p, exclude)
	}
	return p
}

func (known Planner) compileItems(p *Plan, exclude []string) {
	elem, ofAll := p.Type.Elem, Below(exclude, everyItem(p.Type))
	p.Elem = known.compile(elem, ofAll)
	p.others = p.Elem
	if p.Elem.Excluded { // the list is then empty, but still has a type
		p.Elem, p.Special = known.compile(elem, nil), map[string]*Plan{}
		return
	}
	for _, path := range exclude {
		for _, key := range leadingKeys(path) {
			own := Below(exclude, key)
			if len(Below([]string{key}, everyItem(p.Type))) == 0 && known.excludesPart(known.compile(elem, own)) {
				p.setSpecial(key, known.compile(elem, slices.Concat(own, ofAll)))
			}
		}
	}
}

func (p *Plan) setSpecial(name string, item *Plan) {
	if p.Special == nil {
		p.Special = map[string]*Plan{}
	}
	p.Special[name] = item
}

// Member gives the plan of the item with that index or key.
func (p *Plan) Member(name string) *Plan {
	if special, ok := p.Special[name]; ok {
		return special
	}
	return p.others
}

// excludesPart reports whether a plan leaves out anything of its type.
func (known Planner) excludesPart(p *Plan) bool {
	if known[p.Type] == p { // the plain plan
		return false
	}
	return p.Excluded || p.Special != nil || p.Elem != nil && known.excludesPart(p.Elem) || slices.ContainsFunc(p.Branches, known.excludesPart) ||
		slices.ContainsFunc(p.Fields, func(field FieldPlan) bool { return known.excludesPart(field.Plan) })
}

// ItemsDiffer reports whether an exclusion removes a part of one item of an array or map,
// which a format with one type for all items cannot express.
func (p *Plan) ItemsDiffer() bool {
	for _, item := range p.Special {
		if !item.Excluded {
			return true
		}
	}
	return false
}
