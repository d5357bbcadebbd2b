package iceberg

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"syscall"

	"github.com/apache/iceberg-go"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/table"
	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/format/transcode"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

// This file takes erased rows out of tables. It needs nothing of the tree but its state.

// Erasure names IDs that the tree has recorded as erased.
type Erasure struct {
	Projects, Users []string
	// DryRun only finds out whether the table may be changed.
	DryRun bool
}

// Tables names those in the warehouse, also if their first sync is not done.
func (w *Warehouse) Tables(ctx context.Context) ([]string, error) {
	return w.folders(ctx, func(ctx context.Context, t *topicTable) (bool, error) {
		latest, err := t.list(ctx)
		if errors.Is(err, syscall.ENOTDIR) {
			return false, nil
		}
		return latest > 0 || slices.ContainsFunc(t.listed, ownNames.MatchString), err
	})
}

func (w *Warehouse) folders(ctx context.Context, isTable func(context.Context, *topicTable) (bool, error)) (tables []string, _ error) {
	folders, err := w.Storage.ListState(ctx, "")
	if err != nil {
		return nil, err
	}
	for _, folder := range slices.DeleteFunc(folders, func(name string) bool { return strings.HasPrefix(name, ".") }) {
		picked, err := isTable(ctx, &topicTable{Warehouse: w, topic: folder})
		if err != nil {
			return nil, err
		}
		if picked {
			tables = append(tables, folder)
		}
	}
	return tables, nil
}

// Erase leaves a table with no snapshot but the current and the tagged ones, and no file
// that holds a row that the tree has erased, or a bound of one.
// The IDs only save work: with them, just the files whose bounds admit them are read.
func (w *Warehouse) Erase(ctx context.Context, options Options, topic string, ids Erasure) error {
	var named []string
	state, err := journal.Read(ctx, options.Tree.Target, topic)
	if err == nil && len(state.Catalog.StrippedSchemas()) > 0 {
		named, _, err = w.versionsWithColumn(ctx, topic, ids)
	}
	hasColumn := len(named) > 0 && !ids.DryRun
	if hasColumn {
		options.Topics = []string{topic}
		err = w.Sync(ctx, options)
	}
	if err != nil && !errors.Is(err, tree.ErrDamaged) {
		return err
	}
	p, err := w.newPass(ctx, options)
	if err != nil {
		return err
	}
	p.erasing = &ids
	if _, err := p.update(ctx, topic); err != nil || !hasColumn {
		return err
	}
	named, t, err := w.versionsWithColumn(ctx, topic, ids)
	if err != nil {
		return err
	}
	if slices.Contains(named, "metadata/"+versionFile(t.version)) {
		return errors.New("an older snapshot has a column that is named after an erased ID: remove its tag, or delete the table and sync again")
	}
	return t.remove(ctx, named)
}

// versionsWithColumn names the metadata files in which a JSON key has named a column after an ID. The table must then be written anew.
func (w *Warehouse) versionsWithColumn(ctx context.Context, topic string, ids Erasure) (named []string, _ *topicTable, _ error) {
	t, err := w.load(ctx, topic)
	if err != nil || t.version == 0 {
		return nil, t, err
	}
	for _, name := range slices.DeleteFunc(slices.Clone(t.listed), func(name string) bool { return versionOf(name) == 0 }) {
		text, _, err := t.readFile(ctx, "metadata/"+name)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, t, err
		}
		hasID := func(id string) bool { return bytes.Contains(text, []byte(":"+strings.TrimSpace(id)+`\"`)) } // as the notes spell a field
		if slices.ContainsFunc(slices.Concat(ids.Users, ids.Projects), hasID) {
			named = append(named, "metadata/"+name)
		}
	}
	return named, t, nil
}

// rowSieve holds the rows of a table against what the tree has erased. It is for one goroutine.
type rowSieve struct {
	*catalog.Sieve
	// looksInside says that more than a row's first columns may decide.
	looksInside bool
	values      table.Values
	row         catalog.Row
	hasOwnKey   bool
	// cells are those of a row that has no time in the table, and template finds one among them.
	cells    []format.Cell
	template *route.Template
}

func (s *tableSync) newRowSieve() *rowSieve {
	looksInside := !s.erased.IsEmpty() && (s.mayNameOthers() || s.erased.ExpiredBefore(s.topic) != 0)
	return &rowSieve{Sieve: s.erased.Sieve(s.topic), looksInside: looksInside, template: s.Tree.Template(s.topic)}
}

// mayNameOthers tells that the table has, or had, a place for another userId than that of its first columns.
func (t *topicTable) mayNameOthers() bool {
	return slices.ContainsFunc(t.Schemas, func(schema *iceberg.Schema) bool {
		text := strings.ToLower(string(asJSON(schema)))
		return strings.Count(text, `userid"`) > 1 || strings.Contains(text, `"type":"map"`)
	})
}

func (r *rowSieve) isErased(owner catalog.Participant, row *table.Row) bool {
	if r.IsEmpty() {
		return false
	}
	r.row = catalog.Row{Participant: owner, Users: r.row.Users[:0], Millis: floorDiv(row.Micros, 1000), Timed: row.Micros != noTime}
	if !r.row.Timed {
		r.row.Millis, r.row.Timed = r.timeBeyondCalendar(row)
	}
	if r.looksInside {
		r.hasOwnKey = false
		r.values.Each(row.Schema, row.Data, r.note)
		if !r.hasOwnKey && owner.User != "" {
			r.row.Users = append(r.row.Users, owner.User)
		}
	}
	verdict, _ := r.Judge(&r.row)
	return verdict.Goes()
}

// timeBeyondCalendar gives the time of a wrong clock, which the tree goes by although the table's column cannot hold it.
func (r *rowSieve) timeBeyondCalendar(row *table.Row) (millis int64, found bool) {
	r.cells = r.cells[:0]
	r.values.Each(row.Schema, row.Data, func(column []byte, value table.Value) {
		if value.IsNull() {
			return
		}
		text := []byte(value.Text())
		if field, isOfKey := strings.CutPrefix(string(column), "key_"); isOfKey {
			r.cells = append(r.cells, format.Cell{Name: "key." + field, Text: text})
			return
		}
		// Nothing tells whether the record was flat, so the field gets both its names.
		field := strings.TrimPrefix(string(column), "value_")
		r.cells = append(r.cells, format.Cell{Name: "value." + field, Text: text}, format.Cell{Name: field, Text: text})
	})
	millis, found = r.template.RowTime(r.cells, route.Always())
	return millis, found && extentOfMillis(millis, millis).timeless
}

// note knows the names that a table gives fields: those of the key and the value stand at the top, after a prefix if they would clash.
func (r *rowSieve) note(name []byte, value table.Value) {
	endsIn := func(end string) bool {
		return len(name) >= len(end) && bytes.EqualFold(name[len(name)-len(end):], []byte(end))
	}
	switch {
	case value.IsNull():
	case string(name) == "key": // which is then the owner, and no userId
		r.hasOwnKey = true
	case endsIn(".userId"), endsIn("value_userId"):
		r.row.Users = append(r.row.Users, value.Text())
	case string(name) == "timeReceived", string(name) == "value_timeReceived":
		if at, kind := value.Time(); kind != table.NoTime {
			r.row.Received = at.UnixMilli()
		} else {
			r.row.Received = route.CellReceived(format.Cell{Text: []byte(value.Text())})
		}
	}
}

// fileTest tells whether a data file holds erased rows.
type fileTest func(context.Context, dataFile) (bool, error)

var errHoldsErased = errors.New("it holds erased rows")

func (s *tableSync) erasureTest() fileTest {
	ids, namesOthers := s.erasing, s.mayNameOthers()
	hasNewIDs := s.cursor.Erasures != s.erasures()
	knowsIDs := ids != nil && s.cursor.Erasures == s.erased.Digest(s.erased.Only(ids.Projects, ids.Users))
	expired := s.erased.ExpiredBefore(s.topic)
	return func(ctx context.Context, file dataFile) (bool, error) {
		mayBeTheirs := hasNewIDs && (namesOthers || !knowsIDs || slices.ContainsFunc(ids.Users, file.mayHoldUser))
		switch {
		case s.erased.Has(file.project, file.firstUser) || s.erased.Has(file.project, file.lastUser):
			return true, nil
		case !mayBeTheirs && (expired == s.cursor.Expired || floorDiv(file.times.From, 1000) >= expired):
			return false, nil
		}
		sieve := s.newRowSieve()
		if file.firstUser == file.lastUser && !namesOthers && len(sieve.Of(catalog.Participant{Project: file.project, User: file.firstUser})) == 0 {
			return false, nil
		}
		err := s.eachStored(ctx, transcode.New("parquet", s.Tree.TempDir), file.address, func(owner catalog.Participant, row *table.Row) error {
			if sieve.isErased(owner, row) {
				return errHoldsErased
			}
			return nil
		}, ctx.Err)
		if err != nil && !errors.Is(err, errHoldsErased) {
			return false, fmt.Errorf("%s: %w", file.address, err)
		}
		return err != nil, nil
	}
}
