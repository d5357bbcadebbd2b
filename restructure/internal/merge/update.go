package merge

import (
	"cmp"
	"context"
	"errors"
	"io"
	"maps"
	"path"
	"slices"
	"strconv"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/compress"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/rows"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// update is a new version of one output: the old rows, if any, and then those of some parts.
type update struct {
	attempt
	// replaces is the version that is there, and found describes it. Old is set if rows of it are kept.
	replaces string
	found    *finding
	old      *tree.Output
	dropped  rows.Set // of the old rows
	parts    []*rows.Part
	// joined is set if open rows need more columns than the old file, or than the first part.
	joined format.Layout
}

// take gives the update some parts that have its columns or, if those are open, as many as it has room for.
func (u *update) take(parts []*rows.Part) (rest []*rows.Part, err error) {
	narrow := parts[0].Layout
	if !format.IsOpen(narrow) {
		u.parts = parts
		return nil, nil
	}
	if u.old != nil {
		narrow, err = u.old.Layout()
		if err != nil {
			return parts, err
		}
	}
	layout := narrow
	for _, p := range parts {
		var fits bool
		layout, fits = format.Join(layout, p.Layout)
		if fits {
			u.parts = append(u.parts, p)
		} else {
			rest = append(rest, p)
		}
	}
	if layout != narrow {
		u.joined = layout
	}
	return rest, nil
}

func (u *update) isCorrupt() bool { return u.found != nil && u.found.corruption != nil }

// stage writes an update, and takes its parts out of the destination.
func (m *Merger) stage(ctx context.Context, change *journal.Change, d *destination, u update) (err error) {
	if err := change.CheckWrite(u.path); err != nil {
		return obstacleError{u.path, err}
	}
	if m.Deduplication.Enable && len(u.parts) > 0 {
		u.dropped, err = m.deduplicate(ctx, &u, u.parts)
		if err != nil {
			return err
		}
	}
	if u.isCorrupt() && !errors.Is(u.found.corruption, ErrEmpty) {
		if err := m.setAside(ctx, change, u.path); err != nil {
			return err
		}
	}
	written := m.describe(change, &u, d.restoring)
	err = change.Stage(u.path, u.replaces, func(content target.Content) error {
		return m.writeHashed(content, &written.Entry, func(content target.Content) error { return m.writeRows(ctx, content, &u) })
	})
	if err != nil {
		return err
	}
	d.written = append(d.written, written)
	staged := map[*rows.Part]bool{}
	for _, p := range u.parts {
		staged[p] = true
	}
	d.parts = slices.DeleteFunc(d.parts, func(p *rows.Part) bool { return staged[p] })
	return nil
}

// describe gives all that is known of a new version before it is written.
func (m *Merger) describe(change *journal.Change, u *update, restoring map[*rows.Part]bool) *Written {
	written := &Written{Staged: true, attempt: u.number, Removed: int64(u.dropped.Len())}
	entry := catalog.Entry{Path: u.path, Shape: m.ShapeID, Created: change.Number()}
	switch {
	case u.found != nil:
		written.Surprise, written.Corruption, written.Kept = u.found.surprise, u.found.corruption, u.found.entry.Rows
		written.Fault, entry = u.found.fault(), u.found.entry
		entry.Foreign, entry.Rows = foreignAfter(&entry, u.dropped), entry.Rows-written.Removed
	case u.listed != nil:
		written.Surprise, entry.Altered, entry.Created = Lost, true, 0
		entry.RecordFault(u.listed)
		written.Fault = errors.New("it was gone")
	}
	if entry.Shape != m.ShapeID {
		entry.Shape = ""
	}
	if u.old == nil {
		written.created, entry.Columns = u.parts[0].Schemas[0], catalog.ContentID(u.parts[0].Layout.Signature())
	}
	if u.joined != nil {
		entry.Columns = catalog.ContentID(u.joined.Signature())
	}
	entry.Participants, entry.Schemas = participantsOf(entry.Participants, u.parts), slices.Clone(entry.Schemas)
	for _, schema := range schemasOf(u.parts) {
		change.Catalog.UseSchema(schema.ID, schema.Text)
		if !slices.Contains(entry.Schemas, schema.ID) {
			entry.Schemas = append(entry.Schemas, schema.ID)
		}
	}
	if u.found == nil || entry.Mentioned != nil {
		entry.Mentioned = mentionedAfter(entry.Mentioned, u.parts)
	}
	entry.Origins = originsAfter(entry.Origins, u.parts)
	var restored int64
	for _, p := range u.parts {
		start := entry.Rows + written.Added
		if p.Foreign && p.Pending() > 0 {
			entry.Foreign = withRows(slices.Clone(entry.Foreign), start, start+int64(p.Pending()))
		}
		written.Added += int64(p.Pending())
		entry.Merge(p.Times)
		if restoring[p] {
			restored += int64(p.Pending())
		}
	}
	// The output that had those rows may have another shape, and come back from a backup.
	entry.Altered = entry.Altered || restored > 0
	entry.PutBack(max(restored-written.Removed, 0)) // a row that replaces its duplicate makes up for none
	entry.Rows += written.Added
	written.Entry = entry
	return written
}

// mentionedAfter stays nil for an output whose schemas have no such field.
func mentionedAfter(old []string, parts []*rows.Part) []string {
	all := slices.Clone(old)
	for _, p := range parts {
		if all == nil && p.Mentioned != nil {
			all = []string{}
		}
		all = slices.AppendSeq(all, maps.Keys(p.Mentioned))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// originsAfter gives those of an output once it has the rows of some parts.
func originsAfter(old []catalog.Origin, parts []*rows.Part) []catalog.Origin {
	if !areCopied(parts) {
		return nil
	}
	all := slices.Clone(old)
	for _, p := range parts {
		all = append(all, catalog.Origin{Name: p.Origin.Name, Version: p.Origin.Version, Rows: int64(p.Rows)})
	}
	return all
}

func areCopied(parts []*rows.Part) bool { return len(parts) > 0 && parts[0].Origin.Name != "" }

// participantsOf gives those of an old version and of some parts, each once and in order.
func participantsOf(old []catalog.Participant, parts []*rows.Part) []catalog.Participant {
	all := slices.Clone(old)
	for _, p := range parts {
		all = append(all, p.Participants...)
	}
	slices.SortFunc(all, func(a, b catalog.Participant) int {
		return cmp.Or(cmp.Compare(a.Project, b.Project), cmp.Compare(a.User, b.User))
	})
	return slices.Clone(slices.Compact(all))
}

// foreignAfter gives where the foreign rows stand once some rows are dropped.
func foreignAfter(entry *catalog.Entry, dropped rows.Set) (ranges []catalog.RowRange) {
	if dropped.Len() == 0 || len(entry.Foreign) == 0 {
		return entry.Foreign
	}
	foreign, kept := foreignRows(entry), 0
	for row := range int(entry.Rows) {
		if dropped.Has(row) {
			continue
		}
		if foreign.Has(row) {
			ranges = withRow(ranges, kept)
		}
		kept++
	}
	return ranges
}

func (m *Merger) writeRows(ctx context.Context, content target.Content, u *update) error {
	stream, writer, err := m.startOutput(ctx, content, u)
	if err != nil {
		return err
	}
	if err := rows.Write(ctx, writer, u.parts); err != nil {
		return err
	}
	return cmp.Or(writer.Close(), stream.Close())
}

// startOutput writes the old rows: as a copy of their bytes where the format and the compression allow it.
func (m *Merger) startOutput(ctx context.Context, content target.Content, u *update) (io.Closer, format.Writer, error) {
	if u.old == nil {
		return m.startFile(content, u.path, cmp.Or(u.joined, u.parts[0].Layout))
	}
	layout, err := u.old.Layout()
	if err != nil {
		return nil, nil, err
	}
	continuer, continues := m.Format.(format.Continuer)
	appender, appends := m.Compression.(compress.Appender)
	if appends && continues && u.dropped.Len() == 0 && u.joined == nil && !u.isCorrupt() {
		if stream, err := appender.Append(content, u.old.Bytes()); err != nil || stream != nil {
			return stream, continuer.Continue(stream, layout), err
		}
	}
	stream, writer, err := m.startFile(content, u.path, cmp.Or(u.joined, layout))
	if err != nil {
		return nil, nil, err
	}
	return stream, writer, eachKeptRow(ctx, u.old, u.found, func(number int, row []byte) error {
		if u.dropped.Has(number) {
			return nil
		}
		return writer.Write(row, layout)
	})
}

func (m *Merger) startFile(content target.Content, at target.Path, layout format.Layout) (io.Closer, format.Writer, error) {
	stream, err := m.Compression.NewWriter(content, path.Base(at.Name))
	if err != nil {
		return nil, nil, err
	}
	writer, err := m.Format.NewWriter(stream, layout)
	return stream, writer, err
}

// setAside stages a copy of an output under the first free name of NAME.corrupted, NAME.corrupted-0 and so on.
func (m *Merger) setAside(ctx context.Context, change *journal.Change, corrupt target.Path) error {
	aside := target.Path{Bucket: corrupt.Bucket, Name: corrupt.Name + ".corrupted"}
	taken := map[string]bool{}
	for name, err := range m.Target.List(ctx, aside) {
		if err != nil {
			return err
		}
		taken[name] = true
	}
	for number := 0; taken[aside.Name]; number++ {
		aside.Name = corrupt.Name + ".corrupted-" + strconv.Itoa(number)
	}
	file, err := m.Open(ctx, m.Target, corrupt)
	if err != nil {
		return err
	}
	defer file.Close()
	return change.StageAside(aside, func(content target.Content) error {
		_, err := io.Copy(content, file.Bytes())
		return err
	})
}
