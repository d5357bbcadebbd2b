package restructure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strconv"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/compress"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// writtenOutput is an output that was staged.
type writtenOutput struct {
	path    target.Path
	attempt int
	rows    int64
	// created is the schema of the first rows, if the file is new.
	created *schema
	// corruption is why the old file was given up, if it was. All but an empty one are set aside.
	corruption error
}

// write stages a destination's rows. Rows go to the first attempt that has their columns,
// or else to the first free one. Each attempt is opened at most once.
func (t *Topic) write(ctx context.Context, commit *offsets.Commit, d *destination) error {
	defer t.job.timed("write", time.Now())
	lacking := slices.DeleteFunc(slices.Clone(d.parts), func(p *part) bool { return p.skip.count == p.rows })
	signatures, pending := groupParts(lacking, func(p *part) string { return p.layout.Signature() })
	candidates := t.headers.candidates(d, signatures)
	for i := 0; i < len(candidates) && len(pending) > 0; i++ {
		err := t.withOutput(ctx, d, candidates[i], func(old *output) error {
			t.headers.note(d, old)
			parts := pending[old.layout.Signature()]
			if parts == nil {
				return nil
			}
			err := t.stage(ctx, commit, d, update{attempt: old.attempt, replaces: old.Version(), old: old, parts: parts})
			if err == nil {
				delete(pending, old.layout.Signature())
			}
			return err
		})
		if err != nil {
			return err
		}
	}

	free, taken := 0, d.attempts
	for _, signature := range signatures {
		next := update{parts: pending[signature]}
		switch {
		case next.parts == nil:
			continue
		case len(d.unusable) > 0:
			old := d.unusable[0]
			d.unusable, next.attempt, next.replaces = d.unusable[1:], old.attempt, old.version
			t.headers.forget(d.path(old.attempt))
			if next.corruption = old.cause; !errors.Is(old.cause, errEmpty) {
				if err := t.setAside(ctx, commit, d.path(old.attempt)); err != nil {
					return err
				}
			}
		default:
			for ; len(taken) > 0 && taken[0] == free; taken = taken[1:] {
				free++
			}
			next.attempt, free = free, free+1
		}
		if err := t.stage(ctx, commit, d, next); err != nil {
			return fmt.Errorf("%v: %w", d.path(next.attempt), err)
		}
	}
	return nil
}

// setAside stages a copy of an output under the first free name of NAME.corrupted, NAME.corrupted-0 and so on.
func (t *Topic) setAside(ctx context.Context, commit *offsets.Commit, corrupt target.Path) error {
	aside := target.Path{Bucket: corrupt.Bucket, Name: corrupt.Name + ".corrupted"}
	taken, err := t.listOutputs(ctx, aside)
	if err != nil {
		return err
	}
	for number := 0; slices.Contains(taken, aside.Name); number++ {
		aside.Name = corrupt.Name + ".corrupted-" + strconv.Itoa(number)
	}
	file, err := t.job.options.Target.Open(ctx, corrupt)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	return commit.StageAside(aside, func(content target.Content) error {
		_, err := io.Copy(content, io.NewSectionReader(file, 0, file.Size()))
		return err
	})
}

// update is a new version of one output: the old rows, if any, and then those of some parts.
type update struct {
	attempt    int
	replaces   string
	old        *output
	dropped    rowSet // of the old rows
	parts      []*part
	corruption error
}

func (t *Topic) stage(ctx context.Context, commit *offsets.Commit, d *destination, u update) (err error) {
	if t.options.Deduplication.Enable {
		if u.dropped, err = t.deduplicate(ctx, u.old, u.parts); err != nil {
			return err
		}
	}
	written := writtenOutput{path: d.path(u.attempt), attempt: u.attempt, corruption: u.corruption}
	err = commit.Stage(written.path, u.replaces, func(content target.Content) error {
		stream, writer, err := t.startOutput(ctx, content, path.Base(written.path.Name), &u)
		for i := 0; i < len(u.parts) && err == nil; i++ {
			written.rows += int64(u.parts[i].rows - u.parts[i].skip.count)
			err = u.parts[i].writeTo(ctx, writer)
		}
		if err != nil {
			return err
		}
		return cmp.Or(writer.Close(), stream.Close())
	})
	if u.old == nil {
		written.created = u.parts[0].file.schema
	}
	if err == nil {
		d.written = append(d.written, written)
	}
	return err
}

// startOutput writes the old rows: as a copy of their bytes where the format and the compression allow it.
func (t *Topic) startOutput(ctx context.Context, content target.Content, name string, u *update) (io.Closer, format.Writer, error) {
	options, layout := &t.job.options, u.parts[0].layout
	if u.old != nil {
		layout = u.old.layout
		continuer, continues := options.Format.(format.Continuer)
		if appender, appends := options.Compression.(compress.Appender); appends && continues && u.dropped.count == 0 {
			if stream, err := appender.Append(content, u.old.bytes()); err != nil || stream != nil {
				return stream, continuer.Continue(stream, layout), err
			}
		}
	}
	stream, err := options.Compression.NewWriter(content, name)
	if err != nil {
		return nil, nil, err
	}
	writer, err := options.Format.NewWriter(stream, layout)
	if err == nil && u.old != nil {
		index := -1
		err = u.old.eachRow(ctx, func(row []byte) error {
			if index++; u.dropped.has(index) {
				return nil
			}
			return writer.Write(row, u.old.layout)
		})
	}
	return stream, writer, err
}
