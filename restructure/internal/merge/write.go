package merge

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/ledger"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/rows"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// ErrEmpty is the corruption of an output that has no bytes, and so is not set aside.
var ErrEmpty = errors.New("the file is empty")

// ErrEdited is the corruption of an output that can be read, but is given up.
var ErrEdited = errors.New("the file was edited")

// errDoubt says that an output must be examined before rows are added to its place.
var errDoubt = errors.New("it changed while it was read")

// Work is the rows of one commit.
type Work struct {
	Parts []*rows.Part
	// Doubtful parts are compared with all rows of their outputs, and others only with the foreign ones.
	Doubtful map[*rows.Part]bool
	// Restoring parts were converted before, so that the rows which an output gets of them are some that it lacked.
	Restoring map[*rows.Part]bool
	// Elsewhere has the rows that outputs of other settings hold.
	Elsewhere map[*rows.Part]rows.Set
}

// Written is an output that was staged, or that got a new entry as it is.
type Written struct {
	Entry catalog.Entry
	// Added and Removed count rows. The second are duplicates that the old version had.
	Added, Removed int64
	Staged         bool
	Surprise       Surprise
	// Fault is what was wrong with an output that was lost or changed, before it got rows.
	Fault error
	// Corruption is why the old file was given up, if it was, and Kept how many of its rows were not.
	Corruption error
	Kept       int64

	attempt int
	// created is the schema of the first rows, if the file is new.
	created *rows.Schema
}

// Result is what became of a [Work].
type Result struct {
	Written []*Written
	// Blocked has the parts that were not written, as an output of their place may not be read or written.
	Blocked map[*rows.Part]ledger.Obstacle
}

// PlaceOf names the outputs that a part's rows can go to, as an [ledger.Obstacle] does.
func PlaceOf(p *rows.Part) string { return pathOf(p.Place, 0).String() + " " + columnsOf(p) }

func signatureOf(p *rows.Part) string { return rows.Signature(p.Layout) }
func columnsOf(p *rows.Part) string   { return catalog.ContentID(signatureOf(p)) }

// groupFor gives the key of the pending parts that can go to an output. Open rows widen only
// one that such rows began in today's shape, since an empty cell means something else in any other.
func (m *Merger) groupFor(entry *catalog.Entry, pending map[string][]*rows.Part) string {
	open := catalog.ContentID(rows.OpenSignature)
	differs := func(p *rows.Part) bool { return p.Ragged || catalog.ContentID(p.Layout.Signature()) != entry.Columns }
	_, isCSV := m.Format.(format.CSV)
	switch {
	case isCSV && entry.Shape == m.ShapeID && len(entry.Schemas) > 0 && m.isInferred(entry.Schemas[0]):
		return open
	case pending[entry.Columns] == nil && !slices.ContainsFunc(pending[open], differs):
		return open
	}
	return entry.Columns
}

func (m *Merger) isInferred(schemaID string) bool {
	answer, known := m.inferred.Load(schemaID)
	if !known {
		schema, err := avro.ParseSchema([]byte(m.Journal.Catalog.WriterSchemas()[schemaID]))
		answer = err == nil && schema.Name == avro.InferredName
		m.inferred.Store(schemaID, answer)
	}
	return answer.(bool)
}

// pendingColumns groups the parts that have rows to write, by the ID of their columns.
func pendingColumns(parts []*rows.Part) map[string][]*rows.Part {
	_, groups := rows.Group(withPending(parts), columnsOf)
	return groups
}

func withPending(parts []*rows.Part) []*rows.Part {
	return slices.DeleteFunc(slices.Clone(parts), func(p *rows.Part) bool { return p.Pending() == 0 })
}

// Write stages a new version of each output that lacks rows of the work, and enters it in the catalog.
func (m *Merger) Write(ctx context.Context, change *journal.Change, work Work) (Result, error) {
	all, err := m.eachDestination(ctx, work.Parts, work.Elsewhere, func(ctx context.Context, d *destination) error {
		d.restoring = work.Restoring
		err := m.merge(ctx, change, d, work)
		if obstacle, ok := errors.AsType[obstacleError](err); ok {
			d.obstacle = &obstacle
			return nil
		}
		return err
	})
	result := Result{Written: make([]*Written, 0, len(all)), Blocked: map[*rows.Part]ledger.Obstacle{}}
	if err != nil {
		return result, err
	}
	for _, d := range all {
		result.Written = append(result.Written, d.written...)
		if d.obstacle == nil {
			continue
		}
		for _, p := range withPending(d.parts) {
			result.Blocked[p] = ledger.Obstacle{Output: d.obstacle.path, Place: PlaceOf(p), Cause: d.obstacle.Error()}
		}
	}
	change.Catalog.Grow(len(result.Written))
	for _, written := range result.Written {
		change.Catalog.Enter(written.Entry)
	}
	return result, m.stageSchemas(ctx, change, all)
}

// merge leaves in the destination the parts that it did not get to.
func (m *Merger) merge(ctx context.Context, change *journal.Change, d *destination, work Work) error {
	doubtful := slices.DeleteFunc(slices.Clone(d.parts), func(p *rows.Part) bool { return !work.Doubtful[p] })
	if _, err := m.compare(ctx, d, doubtful); err != nil {
		return err
	}
	defer m.Timed("write", time.Now())
	var err error
	if !areCopied(d.parts) { // whose equals among the foreign rows are other rows of the old tree
		err = m.doubt(ctx, d)
	}
	if err == nil {
		err = m.place(ctx, change, d)
	}
	if !errors.Is(err, errDoubt) {
		return err
	}
	fresh := slices.DeleteFunc(slices.Clone(d.parts), func(p *rows.Part) bool { return work.Doubtful[p] })
	if err := m.examine(ctx, d, fresh); err != nil {
		return err
	}
	if err := m.place(ctx, change, d); err != nil {
		return err
	}
	return m.settleFindings(ctx, change, d)
}

// doubt gives errDoubt if it is known, before any output is opened, that one may hold new rows.
func (m *Merger) doubt(ctx context.Context, d *destination) error {
	if d.stale || len(withFormer(d.place)) > 1 {
		return errDoubt
	}
	for number := 0; ; number++ {
		entry, err := m.Journal.Catalog.EntryOrErased(ctx, pathOf(d.place, number))
		if entry == nil || err != nil {
			return err
		}
		if len(entry.Foreign) > 0 {
			return errDoubt
		}
	}
}

// place stages a destination's rows. They go to the first attempt that has their columns, or else to the first free one.
func (m *Merger) place(ctx context.Context, change *journal.Change, d *destination) error {
	pending := pendingColumns(d.parts)
	if len(pending) == 0 {
		return nil
	}
	var free []update
	next := 0
	wanted := func(entry *catalog.Entry) bool { return pending[m.groupFor(entry, pending)] != nil }
	err := m.walk(ctx, d.place, wanted, func(a attempt) error {
		next = a.number + 1
		u, err := m.startUpdate(d, a)
		switch {
		case err != nil, a.erased && u.old == nil:
			return err
		case u.old == nil:
			free = append(free, u)
			return nil
		}
		columns := m.groupFor(&u.found.entry, pending)
		if pending[columns] == nil {
			return nil
		}
		pending[columns], err = u.take(pending[columns])
		if len(u.parts) == 0 {
			return err
		}
		if len(pending[columns]) == 0 {
			delete(pending, columns)
		}
		if err := m.stage(ctx, change, d, u); err != nil || len(pending) > 0 {
			return err
		}
		return errEnough
	})
	if err != nil {
		return err
	}
	order, groups := rows.Group(withPending(d.parts), columnsOf)
	for len(order) > 0 {
		if len(free) == 0 {
			free = append(free, update{attempt: attempt{number: next, path: pathOf(d.place, next)}})
			next++
		}
		u := free[0]
		free = free[1:]
		groups[order[0]], err = u.take(groups[order[0]])
		if err != nil {
			return err
		}
		if len(groups[order[0]]) == 0 {
			order = order[1:]
		}
		if err := m.stage(ctx, change, d, u); err != nil {
			return err
		}
	}
	return nil
}

// startUpdate says what a new version of an attempt starts from. Without old rows, the attempt is free.
func (m *Merger) startUpdate(d *destination, a attempt) (update, error) {
	u := update{attempt: a}
	if a.file == nil {
		return u, nil
	}
	u.replaces, u.found = a.file.Version(), d.examined[a.number]
	if u.found == nil && a.listed != nil {
		u.found = &finding{entry: *a.listed}
	}
	if u.found == nil {
		return u, errDoubt
	}
	unchanged, err := a.file.Matches(&u.found.entry)
	if err == nil && !unchanged {
		err = errDoubt
	}
	if u.found.corruption == nil || u.found.entry.Rows > 0 {
		u.old = a.file
	}
	return u, err
}

// settleFindings deals with the outputs that were examined and got no rows.
func (m *Merger) settleFindings(ctx context.Context, change *journal.Change, d *destination) error {
	findings := d.former
	for _, number := range slices.Sorted(maps.Keys(d.examined)) {
		found := d.examined[number]
		switch {
		case d.hasWritten(found.entry.Path):
		case found.corruption == nil:
			findings = append(findings, found)
		case found.entry.Rows > 0:
			_, err := m.open(ctx, attempt{number: number, path: found.entry.Path}, func(a attempt) error {
				u, err := m.startUpdate(d, a)
				if err != nil || u.old == nil {
					return err
				}
				return m.stage(ctx, change, d, u)
			})
			if err != nil {
				return err
			}
		}
	}
	for _, found := range findings {
		if found.differs {
			d.written = append(d.written, &Written{Entry: found.entry, Surprise: found.surprise, Fault: found.fault()})
		}
	}
	return nil
}

func (d *destination) hasWritten(path target.Path) bool {
	return slices.ContainsFunc(d.written, func(w *Written) bool { return w.Entry.Path == path })
}
