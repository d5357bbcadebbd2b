package ingest

import (
	"cmp"
	"context"
	"iter"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/transcode"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

// Input is rows of another tree, which take the place of a source file.
type Input interface {
	String() string
	Records(ctx context.Context, visit func(*tree.Block) error) error
}

// InputsInBatches is [Reader.InBatches] for inputs, which have no offsets and never overlap.
func (r Reader) InputsInBatches(ctx context.Context, inputs iter.Seq[Input], how Batching) error {
	how.AnyOrder = true
	return r.inBatches(ctx, how, func(yield func(*File) bool) {
		for input := range inputs {
			if !yield(&File{File: source.File{Object: source.Object{Path: input.String()}, Partition: -1}, Input: input}) {
				return
			}
		}
	})
}

func (c *converter) convertInput(ctx context.Context, file *File) error {
	c.sorter.Start(file.Store)
	var renewer transcode.Renewer
	err := file.Input.Records(ctx, func(block *tree.Block) error {
		stored := transcode.Block{Schema: block.Schema.Source, Records: len(block.Records), Data: block.Data}
		return renewer.Each(stored, block.Schema, func(records transcode.Block) error { return c.convertRows(ctx, file, block, records) })
	})
	file.Fatal = err != nil
	return cmp.Or(err, c.sorter.End())
}

// convertRows takes some records of a block.
func (c *converter) convertRows(ctx context.Context, file *File, block *tree.Block, records transcode.Block) error {
	using, err := c.compile(records.Schema)
	if err == nil && using.routes != block.File {
		if using.unused == nil {
			using.unused = c.reader.Template.NewRouter(c.reader.Topic, using.schema.Parsed)
		}
		using.routes = block.File
		using.router, err = using.unused.Of(block.Provenance())
	}
	if err != nil {
		clear(c.compiled)
		return err
	}
	using.router.AssumeOwner(block.Owner.Project, block.Owner.User)
	return cmp.Or(c.convertBlock(ctx, file, using, records))
}
