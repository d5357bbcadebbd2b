package table

import (
	"slices"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
)

// This file finds the column for each value of a schema.

// conversion is how a value gets into its column.
type conversion uint8

const (
	skipped conversion = iota
	asItIs
	asText
	asBinary
	asInt
	asMicros
	asFloat
	asDouble
	// A number that is widened becomes a double.
	widened
	asDecimal
	asStruct
	asItems
	asUnion
	// The fields of an inlined record are columns of the table itself.
	inlined
	// A field that is taken asID says what one of the first columns does.
	asID
)

// binding says where the values of one type go.
type binding struct {
	from   *avro.Type
	how    conversion
	column *Column
	slot   *slot
	// member is the column's position in its struct, or which ID it is.
	member int
	// parts are those of a record's fields, a union's branches, or the items of a list or map.
	parts []*binding
	clock clock
	scale int
}

// hasColumns is false if a field holds only IDs, and what is left out.
func (b *binding) hasColumns() bool {
	if b.how == inlined || b.how == asUnion {
		return slices.ContainsFunc(b.parts, (*binding).hasColumns)
	}
	return b.how != skipped && b.how != asID
}

// binder binds one schema.
type binder struct {
	*Table
	isMisfit bool
}

// bind gives nil if the table lacks a column, or has a narrower one.
func (t *Table) bind(schema *avro.Type) *binding {
	b := binder{Table: t}
	if t.shape.Root != nil {
		schema, _ = enveloped(Meant(schema))
	}
	bound := b.record(schema, &t.Column, "")
	if b.isMisfit {
		return nil
	}
	return bound
}

func eachBranch(t *avro.Type, bind func(*avro.Type) *binding) *binding {
	if t.Kind != avro.Union {
		return bind(t)
	}
	bound := &binding{from: t, how: asUnion}
	for _, branch := range t.Branches {
		bound.parts = append(bound.parts, bind(branch))
	}
	return bound
}

// record takes the key of an inlined record, with a slash, as its prefix.
func (b *binder) record(t *avro.Type, to *Column, prefix string) *binding {
	positions := make(map[string]int, len(to.Members))
	for i, member := range to.Members {
		positions[member.key] = i
	}
	bound := &binding{from: t, how: asStruct, column: to}
	for i, key := range fieldKeys(t) {
		bound.parts = append(bound.parts, eachBranch(t.Fields[i].Type, func(t *avro.Type) *binding {
			return b.field(t, to, prefix+key, positions)
		}))
	}
	return bound
}

func (b *binder) field(t *avro.Type, parent *Column, key string, positions map[string]int) *binding {
	position, hasColumn := positions[key]
	isTop := parent == &b.Column && b.shape.Root != nil
	switch {
	case isTop && isEnvelope(key) && t.Kind == avro.Record && (!hasColumn || !parent.Members[position].slot.IsText):
		bound := b.record(t, parent, key+"/")
		bound.how = inlined
		return bound
	case isTop && b.ids[key] != nil && scalarOf(t) == scalar{Kind: avro.String}:
		return &binding{from: t, how: asID, slot: b.ids[key], member: slices.Index(leadNames, key[strings.LastIndexByte(key, ':')+1:])}
	case parent.unpicked[key]:
		return &binding{from: t}
	case !hasColumn:
		b.isMisfit = b.isMisfit || holdsValues(t)
		return &binding{from: t}
	}
	bound := b.value(t, parent.Members[position])
	bound.member = position
	return bound
}

func holdsValues(t *avro.Type) bool {
	return new(adder).add(new(slot), t)
}

func (b *binder) value(t *avro.Type, to *Column) *binding {
	bound := &binding{from: t, column: to, slot: to.slot}
	switch {
	case t.Kind == avro.Null:
	case to.Type == text:
		bound.how = asText
		b.isMisfit = b.isMisfit || to.slot != nil && !to.slot.holdsValues() && holdsValues(t)
	case t.Kind == avro.Record && to.Type == Struct:
		return b.record(t, to, "")
	case t.Kind == avro.Array && to.Type == List, t.Kind == avro.Map && to.Type == Map:
		item := to.Members[len(to.Members)-1]
		bound.how, bound.parts = asItems, []*binding{eachBranch(t.Elem, func(t *avro.Type) *binding { return b.value(t, item) })}
	case t.Kind < avro.Record && joined(scalarOf(t).columnType(), to.Type) == to.Type:
		bound.convertScalar()
	default:
		b.isMisfit = b.isMisfit || t.Kind != avro.Record || len(t.Fields) > 0
	}
	return bound
}

func (b *binding) convertScalar() {
	scale, isDecimal := scaleOf(b.column.Type)
	b.scale, b.clock = scale, clocks[scalarOf(b.from).Logical]
	switch to := b.column.Type; {
	case isDecimal:
		b.how = asDecimal
	case to == "int" || to == "date":
		b.how = asInt
	case b.clock.nanos > 0:
		b.how = asMicros
	case b.from.Kind == avro.Double:
		b.how = asDouble
	case to == "double":
		b.how = widened
	case to == "float":
		b.how = asFloat
	case b.from.Kind == avro.Fixed:
		b.how = asBinary
	default:
		b.how = asItIs
	}
}

// Stored gives the table of files that were written before. Its encoders take the
// records of those files, with no more than their Schema and Data, and go by names.
func Stored(columns []*Column) *Table {
	return &Table{Column: *byName(&Column{Type: Struct, Members: columns}), shape: new(Shape)}
}

func byName(c *Column) *Column {
	named := &Column{ID: c.ID, Name: c.Name, Doc: c.Doc, Type: c.Type, key: fieldKey(c.Name, 0), slot: &slot{IsText: true}}
	for _, member := range c.Members {
		named.Members = append(named.Members, byName(member))
	}
	return named
}
