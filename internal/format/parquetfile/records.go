package parquetfile

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
)

const (
	recordsBlockSize = 64 << 10
	denseRun         = 256
)

// Records reads any program's file as Avro.
type Records struct {
	// Schema is the text of the records' schema.
	Schema string

	reader *Reader
	dense  []denseLeaf
	// sparse counts down the rows to read before the next look for a run without nulls.
	sparse int
	// fault ended the last block, and is not yet reported.
	fault error
	ended bool
}

// OpenRecords reads the footer.
func OpenRecords(stored sizedReaderAt) (_ *Records, err error) {
	defer catchFault(&err)
	file, err := readFooter(stored)
	if err != nil {
		return nil, err
	}
	root, err := rootOf(file, stored)
	if err != nil {
		return nil, err
	}
	reader := newReader(&Layout{Root: root}, stored, file)
	reader.isInput = true
	schema := root.avroType()
	if text, fromAvro := file.label(avroSchemaKey); fromAvro {
		if original, err := avro.ParseSchema([]byte(text)); err == nil {
			takeConnectNames(schema, original)
		}
	}
	return &Records{Schema: schema.Text(), reader: reader, dense: denseLeaves(root, 0)}, nil
}

// rootOf prefers our own description of the columns, which knows the unions.
func rootOf(file *metadata, stored sizedReaderAt) (*Field, error) {
	if signature, ours := file.label(layoutKey); ours {
		layout, err := parseLayout(signature, stored)
		if err == nil && layout.Root.kind == avro.Record {
			return layout.Root, nil
		}
	}
	return foreignRoot(file)
}

// takeConnectNames marks the times that only the Avro schema of a sink's file tells from other numbers.
func takeConnectNames(t, original *avro.Type) {
	switch {
	case t.Kind == avro.Union:
		for _, branch := range t.Branches {
			takeConnectNames(branch, original)
		}
	case original.Kind == avro.Union:
		if i := slices.IndexFunc(original.Branches, func(branch *avro.Type) bool { return branch.Kind == t.Kind }); i >= 0 {
			takeConnectNames(t, original.Branches[i])
		}
	case t.Kind != original.Kind:
	case t.Elem != nil:
		takeConnectNames(t.Elem, original.Elem)
	default:
		t.ConnectName = original.ConnectName
		for i := range min(len(t.Fields), len(original.Fields)) {
			if t.Fields[i].Name == original.Fields[i].Name {
				takeConnectNames(t.Fields[i].Type, original.Fields[i].Type)
			}
		}
	}
}

// Next appends some records, or gives io.EOF. After a fault it goes on with the next row group.
func (r *Records) Next(dst []byte) (records int, _ []byte, err error) {
	in := r.reader
	in.row = dst
	for r.fault == nil && !r.ended && len(in.row) < recordsBlockSize {
		if r.sparse == 0 {
			rows := in.denseRows(r.dense, denseRun)
			if rows > 0 {
				rows, r.fault = in.readDense(r.dense, rows)
				records += rows
				continue
			}
			r.sparse = denseRun / 8
		}
		r.sparse--
		start := len(in.row)
		found, err := in.readRow()
		if found {
			records++
			continue
		}
		in.row, r.fault, r.ended = in.row[:start], err, err == nil
	}
	switch {
	case records > 0:
		return records, in.row, nil
	case r.fault == nil:
		return 0, in.row, io.EOF
	}
	err = fmt.Errorf("row group %d: %w", in.nextGroup, r.fault)
	r.fault, r.ended = nil, in.nextGroup == len(in.file.Groups) || errors.Is(err, avro.ErrLimit)
	in.err, in.groupRows = nil, 0
	clear(in.columns)
	return 0, in.row, err
}

// avroType is that of its values in a row.
func (f *Field) avroType() *avro.Type {
	t := &avro.Type{Kind: f.kind, Size: f.Size, Precision: f.Precision, Scale: f.Scale}
	switch {
	case f.Type == unsignedLong:
		return unsignedLongType(f.Optional)
	case f.kind == avro.Null:
		return t
	case f.kind == avro.Record:
		for _, member := range f.Members {
			t.Fields = append(t.Fields, avro.Field{Name: member.Name, Type: member.avroType()})
		}
	case f.kind == avro.Union:
		if f.Optional {
			t.Branches = []*avro.Type{{Kind: avro.Null}}
		}
		for _, member := range f.Members {
			present := *member
			present.Optional = false
			branch := present.avroType()
			branch.Name = member.Name
			t.Branches = append(t.Branches, branch)
		}
		return t
	case f.kind == avro.Array || f.kind == avro.Map:
		t.Elem = f.Members[len(f.Members)-1].avroType()
	case f.Type == "json":
		t.Logical = avro.LogicalJSON
	case f.Type != typeName(f.kind):
		t.Logical = f.Type
	}
	if f.Optional {
		return &avro.Type{Kind: avro.Union, Branches: []*avro.Type{{Kind: avro.Null}, t}}
	}
	return t
}
