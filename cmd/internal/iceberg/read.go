package iceberg

import (
	"bytes"
	"context"
	"fmt"
	"io"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/table"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/transcode"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

// This file reads inputs, and holds the rows of theirs that belong in new data files.

// run is rows that came one after another, and have the same participant and day.
type run struct {
	catalog.Participant
	day day
	// rank is the order of its partition and user among those held.
	rank int
}

// row is one of those that are held.
type row struct {
	micros          int64
	start, end, run uint32
}

func filesOf(inputs []input) (files []*tree.File) {
	for _, in := range inputs {
		if in.output != nil {
			files = append(files, in.output)
		}
	}
	return files
}

func (w *worker) read(ctx context.Context, cluster []input) error {
	extents := map[*tree.File]extent{}
	for _, in := range cluster {
		extents[in.output] = in.extent
		if in.replaced == nil {
			continue
		}
		if err := w.readReplaced(ctx, in.replaced.address); err != nil {
			return fmt.Errorf("%s: %w", in.replaced.address, err)
		}
	}
	err := w.Tree.Records(ctx, filesOf(cluster), func(block *tree.Block) error { return w.takeOutput(ctx, block, extents[block.File]) })
	for _, in := range cluster {
		if in.output != nil && err == nil {
			w.noteRead(in)
			w.observe(restructure.FileRead, w.topic, in.output.Path.String(), in.output.Rows)
		}
	}
	return err
}

// takeOutput holds the rows that are stale.
func (w *worker) takeOutput(ctx context.Context, block *tree.Block, of extent) error {
	row := table.Row{Schema: block.Schema, IDs: [3]string{block.Owner.Project, block.Owner.User, block.Source}}
	// The catalog's JSON has each byte that is no UTF-8 replaced like this.
	owner := catalog.Participant{Project: string([]rune(row.IDs[0])), User: string([]rune(row.IDs[1]))}
	row.IDs[0], row.IDs[1] = owner.Project, owner.User
	stale := w.stale.ofUsers[owner.Project][owner.User]
	for _, record := range block.Records {
		row.Data, row.Micros, row.Zoneless = record.Data, record.Micros, record.Zoneless
		switch {
		case record.Timed && calendar.holds(record.Micros):
		case of.timeless:
			row.Micros = noTime
		default: // the field that routed it is excluded, and only the entry knows when it was
			row.Micros = of.start()
		}
		row.Timed = row.Micros != noTime
		if w.stale.ofAll.hold(row.Micros) || stale.hold(row.Micros) {
			if err := w.hold(w.ofOutputs, owner, &row); err != nil {
				return err
			}
		}
	}
	return w.relieve(ctx)
}

// readReplaced holds the rows of a data file that stay.
func (w *worker) readReplaced(ctx context.Context, address string) error {
	var owner catalog.Participant
	stale, sieve := w.stale.ofUsers[""][""], w.newRowSieve()
	return w.eachStored(ctx, w.parquet, address, func(of catalog.Participant, row *table.Row) error {
		if of != owner {
			owner, stale = of, w.stale.ofUsers[of.Project][of.User]
		}
		if w.stale.ofAll.hold(row.Micros) || stale.hold(row.Micros) || sieve.isErased(owner, row) {
			return nil
		}
		return w.hold(w.ofReplaced, owner, row)
	}, func() error { return w.relieve(ctx) })
}

// eachStored visits the rows of a data file, and calls afterBlock between some of them.
func (t *topicTable) eachStored(ctx context.Context, records transcode.Reader, address string,
	visit func(catalog.Participant, *table.Row) error, afterBlock func() error,
) error {
	content, err := t.read(ctx, address)
	if err != nil {
		return err
	}
	defer records.Close()
	err = records.Open(bytes.NewReader(content), "")
	for err == nil {
		var block transcode.Block
		var schema *avro.Type
		block, err = records.Next()
		if err == nil {
			schema, err = t.parse(block.Schema)
		}
		if err == nil {
			err = eachOfBlock(schema, block, visit)
		}
		if err == nil {
			err = afterBlock()
		}
	}
	if err == io.EOF {
		return nil
	}
	return err
}

// parse gives the same type for the same text.
func (t *topicTable) parse(text string) (*avro.Type, error) {
	known, isKnown := t.parsed.Load(text)
	if !isKnown {
		schema, err := avro.ParseSchema([]byte(text))
		if err != nil {
			return nil, err
		}
		known, _ = t.parsed.LoadOrStore(text, schema)
	}
	return known.(*avro.Type), nil
}

func eachOfBlock(schema *avro.Type, block transcode.Block, visit func(catalog.Participant, *table.Row) error) error {
	row := table.Row{Schema: schema}
	var owner catalog.Participant
	for record, err := range block.Each(schema) {
		if err != nil {
			return err
		}
		project, user, micros := readLead(record)
		if owner.Project != string(project) || owner.User != string(user) {
			owner = catalog.Participant{Project: string(project), User: string(user)}
		}
		row.Data, row.Micros = record, micros
		if err := visit(owner, &row); err != nil {
			return err
		}
	}
	return nil
}

// readLead takes a record of a data file, each of whose first columns is a union of null and its type.
func readLead(record []byte) (project, user []byte, micros int64) {
	var d avro.Decoder
	d.Reset(record)
	var ids [sourceColumn][]byte
	for i := range ids {
		if d.Long() != 0 {
			ids[i] = d.Bytes()
		}
	}
	if d.Long() == 0 {
		return ids[0], ids[1], noTime
	}
	return ids[0], ids[1], d.Long()
}

func (w *worker) hold(encoder *table.Encoder, owner catalog.Participant, r *table.Row) (err error) {
	last, day := len(w.runs)-1, dayOf(r.Micros)
	if last < 0 || w.runs[last].day != day || w.runs[last].Participant != owner {
		w.runs = append(w.runs, run{Participant: owner, day: day})
		last++
	}
	start := len(w.data)
	w.data, err = encoder.Append(w.data, r)
	w.rows = append(w.rows, row{r.Micros, uint32(start), uint32(len(w.data)), uint32(last)})
	return err
}
