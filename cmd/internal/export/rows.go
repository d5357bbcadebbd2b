package export

import (
	"cmp"
	"context"
	"io"
	"math"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/table"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/convert"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

// This file reads the rows of an export on all cores, and hands them on in order.

const (
	// A part ends when it has this many files, or stored bytes.
	partFiles, partSize = 64, 256 << 10
	// maxWorkers bounds the memory on a machine with many cores.
	maxWorkers = 8
	// maxCached bounds the schemas and layouts for which a worker keeps its plans.
	maxCached = 1024
)

func cached[K comparable, V any](cache map[K]V, key K, create func() V) V {
	value, known := cache[key]
	if !known {
		if len(cache) == maxCached {
			clear(cache)
		}
		value = create()
		cache[key] = value
	}
	return value
}

// part is files that one worker reads.
type part struct {
	*source
	number int
	files  []*tree.File
	size   int64
	// endsBatch says that all later rows follow its own, and those before.
	endsBatch bool
}

// eachPart cuts the sources into parts. The rows of several topics sort between each other.
func eachPart(ctx context.Context, sources []*source, visit func(*part) error) error {
	number, startsBatch := 0, true
	for i, from := range sources {
		p, batch := &part{source: from, number: number}, 0
		for stretch, err := range from.Stretches(ctx) {
			p.endsBatch = stretch.Batch != batch && len(sources) == 1
			if err == nil && (len(p.files) >= partFiles || p.size >= partSize || p.endsBatch && !startsBatch) {
				err, startsBatch = visit(p), p.endsBatch
				p = &part{source: from, number: p.number + 1}
			}
			if err != nil {
				return err
			}
			p.files, batch = append(p.files, stretch.Files...), stretch.Batch
			for _, file := range stretch.Files {
				p.size += file.Size
			}
		}
		p.endsBatch, number = i == len(sources)-1, p.number+1
		if err := visit(p); err != nil {
			return err
		}
	}
	return nil
}

// worker reads parts, one after another, and emits some results of each.
type worker[T any] func(ctx context.Context, p *part, emit func(T) error) error

// inOrder gives take the results of the workers, in the order of their parts.
func inOrder[T any](ctx context.Context, sources []*source, workers []worker[T], take func(T) error) error {
	type task struct {
		*part
		results chan T
	}
	group, ctx := errgroup.WithContext(ctx)
	todo, begun := make(chan task), make(chan task, len(workers))
	group.Go(func() error {
		defer close(todo)
		defer close(begun)
		return eachPart(ctx, sources, func(p *part) error {
			next := task{p, make(chan T, 1)}
			return cmp.Or(send(ctx, begun, next), send(ctx, todo, next))
		})
	})
	for _, work := range workers {
		group.Go(func() error {
			for next := range todo {
				if err := work(ctx, next.part, func(result T) error { return send(ctx, next.results, result) }); err != nil {
					return err
				}
				close(next.results)
			}
			return nil
		})
	}
	group.Go(func() error {
		for next := range begun {
			if err := receiveAll(ctx, next.results, take); err != nil {
				return err
			}
		}
		return nil
	})
	return group.Wait()
}

func send[T any](ctx context.Context, to chan<- T, value T) error {
	select {
	case to <- value:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func receiveAll[T any](ctx context.Context, from <-chan T, take func(T) error) error {
	for {
		select {
		case value, more := <-from:
			if !more {
				return nil
			}
			if err := take(value); err != nil {
				return err
			}
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// row is one of the export. It is valid during its visit.
type row struct {
	table.Row
	// zone is its user's.
	zone *time.Location
}

// view is how the records of one schema become rows.
type view struct {
	// schema is that of the rows. It is nil if the records lack a list to explode.
	schema *avro.Type
	lists  []*explosion
	// topic is what goes before each record.
	topic []byte
}

func (j *job) newView(from *source, schema *avro.Type) *view {
	v := &view{schema: table.Meant(schema)}
	for _, name := range j.Explode {
		list := newExplosion(v.schema, name)
		if list == nil {
			v.schema = nil
			return v
		}
		v.schema, v.lists = list.schema, append(v.lists, list)
	}
	if from.namesTopic {
		v.topic = convert.AppendBytes(nil, []byte(from.Name))
		v.schema = &avro.Type{Kind: avro.Record, Fields: slices.Concat([]avro.Field{{Name: j.topicColumn, Type: table.TopicType}}, v.schema.Fields)}
	}
	return v
}

type viewKey struct {
	*source
	schema *avro.Type
}

// reader makes rows of records. It is for one goroutine.
type reader struct {
	*job
	views map[viewKey]*view
	row   row
	named []byte
	tally tally
}

func (j *job) newReader() *reader { return &reader{job: j, views: map[viewKey]*view{}} }

func (r *reader) viewOf(from *source, schema *avro.Type) *view {
	return cached(r.views, viewKey{from, schema}, func() *view { return r.newView(from, schema) })
}

func (r *reader) eachRow(from *source, block *tree.Block, visit func(*row) error) error {
	v := r.viewOf(from, block.Schema)
	r.row.Schema, r.row.IDs = v.schema, [3]string{block.Owner.Project, block.Owner.User, block.Source}
	r.row.zone = cmp.Or(block.Zone, r.Zone, time.UTC)
	var rows int
	visitData := func(data []byte) error {
		r.row.Data = data
		if v.topic != nil {
			r.named = append(append(r.named[:0], v.topic...), data...)
			r.row.Data = r.named
		}
		rows++
		return visit(&r.row)
	}
	for _, record := range block.Records {
		rows, r.row.Micros, r.row.Timed, r.row.Zoneless = 0, record.Micros, record.Timed, record.Zoneless
		if v.schema != nil {
			if err := explode(v.lists, record.Data, visitData); err != nil {
				return err
			}
		}
		if rows == 0 {
			r.tally.itemless++
		}
	}
	return nil
}

// encoder appends a row in the form of the result. It is for one goroutine.
type encoder func(dst []byte, r *row) ([]byte, error)

// writeRows gives out the selected rows in order, one or more at a time.
func (j *job) writeRows(ctx context.Context, sources []*source, newEncoder func() encoder, out io.Writer) error {
	var readers []*reader
	var workers []worker[*sortedRun]
	for range min(runtime.GOMAXPROCS(0), maxWorkers) {
		r := j.newReader()
		readers, workers = append(readers, r), append(workers, r.sorting(newEncoder()))
	}
	sorted := newMerger(j.from.TempDir, 8*j.runSize, out)
	defer sorted.kept.Close()
	take := func(next *sortedRun) error {
		defer spareRuns.Put(next)
		return sorted.add(ctx, next)
	}
	if err := inOrder(ctx, sources, workers, take); err != nil {
		return err
	}
	for _, r := range readers {
		j.tally.add(r.tally)
	}
	return nil
}

// sorting gives a worker that makes sorted runs of its part.
func (r *reader) sorting(encode encoder) worker[*sortedRun] {
	test := r.filter.newTest(&r.tally)
	return func(ctx context.Context, p *part, emit func(*sortedRun) error) error {
		current := newRun()
		add := func(row *row) (err error) {
			if !test.matches(row) {
				return nil
			}
			if current.size() >= r.runSize {
				if err := emit(current.sorted()); err != nil {
					return err
				}
				current = newRun()
			}
			at := place{row.IDs[1], row.Micros}
			if !row.Timed {
				at.Micros = math.MaxInt64
			}
			start := len(current.text)
			current.text, err = encode(current.text, row)
			current.note(at, start)
			return err
		}
		if err := r.from.Records(ctx, p.files, func(block *tree.Block) error { return r.eachRow(p.source, block, add) }); err != nil {
			return err
		}
		for range p.files {
			r.readOne()
		}
		current.endsBatch = p.endsBatch
		return emit(current.sorted())
	}
}
