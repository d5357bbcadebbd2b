package iceberg

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/apache/iceberg-go"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/table"
)

// This file keeps a table's columns as Iceberg's schemas, and gives them their IDs.

// The columns that every table begins with have these IDs.
const (
	projectColumn = iota + 1
	userColumn
	sourceColumn
	timeColumn
)

// widerTypes has the changes that Iceberg makes without rewriting files.
var widerTypes = map[string]string{"int": "long", "float": "double"}

func fieldsOf(columns []*table.Column) (fields []iceberg.NestedField) {
	for _, c := range columns {
		field, members := iceberg.NestedField{ID: c.ID, Name: c.Name, Doc: c.Doc}, fieldsOf(c.Members)
		switch c.Type {
		case table.List:
			field.Type = &iceberg.ListType{ElementID: members[0].ID, Element: members[0].Type}
		case table.Map:
			field.Type = &iceberg.MapType{KeyID: members[0].ID, KeyType: members[0].Type, ValueID: members[1].ID, ValueType: members[1].Type}
		case table.Struct:
			field.Type = &iceberg.StructType{FieldList: members}
		default:
			field.Type = typeNamed(c.Type)
		}
		fields = append(fields, field)
	}
	return fields
}

// typeNamed goes by way of a field, since the library reads the name of a type nowhere else.
func typeNamed(name string) iceberg.Type {
	var field iceberg.NestedField
	_ = field.UnmarshalJSON(asJSON(map[string]any{"id": 0, "name": name, "required": false, "type": name})) // a table has only Iceberg's types
	return field.Type
}

// columnsOf undoes fieldsOf.
func columnsOf(fields []iceberg.NestedField) (columns []*table.Column) {
	for _, field := range fields {
		c := &table.Column{ID: field.ID, Name: field.Name, Doc: field.Doc, Type: field.Type.Type()}
		if nested, isNested := field.Type.(iceberg.NestedType); isNested {
			c.Members = columnsOf(nested.Fields())
		}
		columns = append(columns, c)
	}
	return columns
}

// schemaOf gives a blank one if the table has none yet.
func (t *topicTable) schemaOf(of snapshot) *iceberg.Schema {
	i := slices.IndexFunc(t.Schemas, func(s *iceberg.Schema) bool { return s.ID == of.SchemaID })
	if i < 0 {
		return iceberg.NewSchema(-1)
	}
	return t.Schemas[i]
}

// evolution is the step from a table's current columns to those of a shape.
type evolution struct {
	schema *iceberg.Schema
	lastID int
	// fields names the field of the records that each column holds, by ID.
	fields, oldFields map[int]string
	// keepsFiles says that the columns are only added or widened, so that the data files can stay.
	keepsFiles bool
}

// evolve gives a column the ID that it had, unless its field or its type is another.
func (t *topicTable) evolve(to *table.Table, oldFields map[int]string) *evolution {
	current := t.schemaOf(t.current())
	e := &evolution{lastID: t.LastColumnID, fields: map[int]string{}, oldFields: oldFields, keepsFiles: true}
	e.match(columnsOf(current.Fields()), to.Members)
	e.schema = iceberg.NewSchema(current.ID, fieldsOf(to.Members)...)
	if !bytes.Equal(asJSON(e.schema), asJSON(current)) {
		e.schema.ID++
	}
	return e
}

func (e *evolution) match(old, next []*table.Column) {
	byName, kept := map[string]*table.Column{}, 0
	for _, c := range old {
		byName[c.Name] = c
	}
	for _, c := range next {
		was := byName[c.Name]
		isSame := was != nil && e.oldFields[was.ID] == c.Field && (was.Type == c.Type || widerTypes[was.Type] == c.Type)
		if isSame {
			kept++
		} else if c.HasEarlierValues() {
			e.keepsFiles = false
		}
		if !isSame && (was == nil || was.ID > timeColumn) {
			e.lastID++
			was = &table.Column{ID: e.lastID}
		}
		c.ID, e.fields[was.ID] = was.ID, c.Field
		e.match(was.Members, c.Members)
	}
	e.keepsFiles = e.keepsFiles && kept == len(old)
}

// use makes it the table's.
func (e *evolution) use(t *topicTable) {
	if t.version == 0 || e.schema.ID != t.CurrentSchemaID {
		t.Schemas = append(t.Schemas, e.schema)
	}
	t.CurrentSchemaID, t.LastColumnID = e.schema.ID, e.lastID
}

// asJSON takes values that hold only text and numbers.
func asJSON(value any) []byte {
	text, _ := json.Marshal(value)
	return text
}
