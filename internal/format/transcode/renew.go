package transcode

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
)

// Renewer gives rows that were written with [Unwrapping.Off] as their source would be read today. It is for one goroutine.
type Renewer struct {
	encoder jsonEncoder
	line    []byte
	record  []byte
}

// Each visits the records of a block, whose schema is given parsed too.
func (r *Renewer) Each(block Block, schema *avro.Type, visit func(Block) error) error {
	if unwrapped := withoutKeyWrapper(schema); unwrapped != nil {
		block.Schema = unwrapped.Text() // both have the same encoding
	}
	if !mayHoldQuoted(schema) {
		return visit(block)
	}
	asJSON, _ := format.JSON{}.NewEncoder(schema, nil) // it takes any schema
	var d avro.Decoder
	d.Reset(block.Data)
	for range block.Records {
		d.StartRecord()
		r.line, _ = asJSON.Encode(r.line[:0], &d)
		if d.Err() != nil {
			return d.Err()
		}
		if err := visit(r.renewed(Block{Schema: block.Schema, Records: 1, Data: d.Passed()})); err != nil {
			return err
		}
	}
	return nil
}

// renewed gives the record of the last line as it was stored, unless that holds quoted JSON.
func (r *Renewer) renewed(stored Block) Block {
	r.encoder.unwrapping = new(Unwrapping)
	record, schema, err := r.encoder.encode(r.record[:0], r.line, true)
	if err != nil || !r.encoder.unwrapping.Done {
		return stored
	}
	r.record = record
	return Block{Schema: schema, Records: 1, Data: record}
}

// RenewCells is [Renewer] for the cells of a row with quoted JSON. It gives any others as they are.
func RenewCells(cells []format.Cell) []format.Cell {
	if slices.ContainsFunc(cells, func(cell format.Cell) bool { return !slices.Contains(aivenFields, cell.Name) }) {
		return cells
	}
	texts, names := map[string]string{}, []string{}
	for _, cell := range cells {
		texts[cell.Name], names = string(cell.Text), append(names, cell.Name)
	}
	record, _ := json.Marshal(texts) // it holds only text
	inner := unquoted(record, names)
	if inner == nil {
		return cells
	}
	rows, _ := format.JSON{}.NewReader(nil) // which reads nothing yet
	return rows.Layout().Cells(nil, inner)
}

// mayHoldQuoted is to a schema what mayBeQuoted is to a record.
func mayHoldQuoted(schema *avro.Type) bool {
	isOther := func(f avro.Field) bool { return !slices.Contains(aivenFields, f.Name) }
	isText := func(f avro.Field) bool {
		return (f.Name == "key" || f.Name == "value") && slices.ContainsFunc(f.Type.Choices(), func(t *avro.Type) bool { return t.Kind == avro.String })
	}
	return schema.Name == avro.InferredName && !slices.ContainsFunc(schema.Fields, isOther) && slices.ContainsFunc(schema.Fields, isText)
}

// withoutKeyWrapper gives nil unless the schema is that of a pair whose key came from Parquet, whose records have no names.
func withoutKeyWrapper(schema *avro.Type) *avro.Type {
	if schema.Name != pairName || len(schema.Fields) != 2 {
		return nil
	}
	key := schema.Fields[0].Type
	if !strings.HasPrefix(key.Name, "Unnamed") || len(key.Fields) != 1 || key.Fields[0].Name != "key" {
		return nil
	}
	return &avro.Type{Kind: avro.Record, Name: pairName, Fields: []avro.Field{key.Fields[0], schema.Fields[1]}}
}
