package tree

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/sorter"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// Topic is one topic of a [Survey]. Its files may be read concurrently, but its sequences are for one goroutine.
type Topic struct {
	Name string
	// Journal is only read by the survey. It is empty unless the topic HasState.
	Journal  *journal.Journal
	HasState bool
	// Surveyed is the last commit that was in the tree before any file was listed.
	Surveyed catalog.Stamp
	// Err says why the state cannot be read. Without it nothing tells what is excluded, so the topic gives no files.
	Err error
	// DamagedPage is set if some outputs have lost their entries.
	DamagedPage error
	// Losses are those of which no output is known.
	Losses []error
	// Count and Bytes are of the files that may hold selected rows. They are 0 in a survey without a listing.
	Count int
	Bytes int64
	// Exclusions are the fields that no reader gets: those of the settings, and those that the state records.
	Exclusions Exclusions

	survey   *Survey
	wasBegun bool
	shapes   []recordedShape
	typing   *typing
	readers  sync.Pool
	sieve    *catalog.Sieve
	// exactTimes tells that the times in the catalog are each a row's, and in UTC.
	exactTimes func() bool
	// misspelt is what the spelling check has found.
	spellingCheck sync.Once
	misspelt      error

	files *sorter.Sorter[located]
	// firstUsers has one user of each folder, and sharedFolders those folders that have more. The blank one is that of any user.
	firstUsers    map[string]string
	sharedFolders map[string]bool
	// series and extensions are those that its files have.
	series, extensions map[string]bool

	// latest is the journal for those who have met a file that differs from its entry.
	latest  *journal.Journal
	loading chan struct{}
}

func newTopic(s *Survey, name string) *Topic {
	state := journal.Options{Target: s.tree.Target, ReadOnly: true}
	t := &Topic{
		Name: name, Journal: journal.New(name, state), latest: journal.New(name, state), survey: s,
		typing: newTyping(s.tree, name), files: sorter.New(s.tree.TempDir, compareLocated),
		firstUsers: map[string]string{}, sharedFolders: map[string]bool{}, series: map[string]bool{}, extensions: map[string]bool{},
	}
	if s.tree.Journal != nil {
		t.Journal = s.tree.Journal(name)
	}
	t.loading = make(chan struct{}, 1)
	t.exactTimes = sync.OnceValue(t.judgeTimes)
	t.Exclusions = t.givenExclusions()
	return t
}

func (t *Topic) givenExclusions() Exclusions {
	if t.survey.tree.Exclusions == nil {
		return Exclusions{}
	}
	return t.survey.tree.Exclusions(t.Name)
}

func (t *Topic) load(ctx context.Context) (err error) {
	if err := t.Journal.Load(ctx); err != nil {
		return err
	}
	t.Losses = nil
	if t.wasBegun && t.Journal.LastCommit().IsZero() {
		t.Losses = append(t.Losses, errors.New("its journal is gone from the state, so nothing tells which outputs it had"))
	}
	if loss := t.Journal.Ledger.Loss(); loss != nil {
		t.Losses = append(t.Losses, loss)
	}
	t.shapes, err = recordedShapes(t.Journal)
	if err != nil {
		return err
	}
	if len(t.shapes) > 0 {
		t.Exclusions = t.givenExclusions().with(t.shapes[0].exclusions())
	}
	t.typing.learn(t.Journal, t.shapes)
	return nil
}

// isConverted tells that we have written rows of the topic. Otherwise it is another program's to write.
func (t *Topic) isConverted() bool {
	return len(t.shapes) > 0 || t.Journal.Ledger.HasAdopted()
}

func (t *Topic) isOursAlone() bool {
	return t.isConverted() && t.Journal.Catalog.Coverage() == catalog.Complete
}

func (t *Topic) hasExcluded() bool {
	return slices.ContainsFunc(t.shapes, func(shape recordedShape) bool { return len(shape.ExcludeFields) > 0 })
}

// Entries yields those that a query picks and that may hold selected rows, tombstones included, in the catalog's order.
func (t *Topic) Entries(ctx context.Context, query catalog.Query) iter.Seq2[catalog.Entry, error] {
	return func(yield func(catalog.Entry, error) bool) {
		for entry, err := range t.entriesInTime(ctx, query) {
			for _, p := range entry.Participants {
				if t.survey.picker.picks(p) {
					t.survey.noteMet(p)
				}
			}
			if (err != nil || entry.Erased || t.survey.picker.picksAny(entry.Participants)) && !yield(entry, err) {
				return
			}
		}
	}
}

func (t *Topic) entriesInTime(ctx context.Context, query catalog.Query) iter.Seq2[catalog.Entry, error] {
	if t.Err != nil {
		return func(yield func(catalog.Entry, error) bool) { yield(catalog.Entry{}, t.Err) }
	}
	during := query.During
	query.During = func(times catalog.Times) bool {
		return t.survey.picker.mayHoldTimes(times) && (during == nil || during(times))
	}
	return t.Journal.Entries(ctx, query)
}

// File gives the output of an entry, as the catalog has it. It may be called concurrently.
func (t *Topic) File(entry catalog.Entry) *File {
	return t.survey.file(t.survey.recogniser.locateEntry(t.Name, &entry), t)
}

// add keeps an output for [Topic.Stretches].
func (t *Topic) add(l *located) {
	t.files.Add(l)
	t.Count++
	t.Bytes += max(l.Size, 0)
	t.extensions[l.Match.Extension] = true
	t.series[l.Series] = true
	folder := l.Match.UserID
	t.sharedFolders[""] = t.sharedFolders[""] || folder == ""
	if l.Entry == nil {
		return
	}
	for _, p := range l.Entry.Participants {
		t.survey.noteMet(p)
		if first, known := t.firstUsers[folder]; !known {
			t.firstUsers[folder] = p.User
		} else if first != p.User {
			t.sharedFolders[folder] = true
		}
	}
}

// HasExtracts tells that some of the files hold only a part of each record.
func (t *Topic) HasExtracts() bool { return t.hasFormat(format.IsExtract) }

func (t *Topic) hasFormat(test func(format.Format) bool) bool {
	for extension := range t.extensions {
		if test(t.survey.recogniser.encodings[extension].Format) {
			return true
		}
	}
	return false
}

// unlessDamagedPage lets a reader go on without the entries of a page, since the files have the same rows.
func (t *Topic) unlessDamagedPage(err error) error {
	if !errors.Is(err, catalog.ErrDamagedPage) {
		return err
	}
	t.DamagedPage = err
	return nil
}

// latestEntry gives what the catalog says of a path by now, or nil. Landing says that its commit may not be finished.
func (t *Topic) latestEntry(ctx context.Context, path target.Path) (entry *catalog.Entry, landing bool, _ error) {
	select {
	case t.loading <- struct{}{}:
		defer func() { <-t.loading }()
	case <-ctx.Done():
		return nil, false, context.Cause(ctx)
	}
	if err := t.latest.Load(ctx); err != nil {
		return nil, false, err
	}
	shapes, err := recordedShapes(t.latest)
	if err != nil {
		return nil, false, err
	}
	t.typing.learn(t.latest, shapes)
	entry, err = t.latest.LatestEntry(ctx, path)
	if err == nil && entry == nil {
		entry, err = t.latest.Catalog.EntryOrErased(ctx, path)
	}
	if err != nil && t.DamagedPage == nil {
		return nil, false, fmt.Errorf("%v: %w", path, err)
	}
	return entry, t.latest.IsLanding(path), nil
}

func (t *Topic) shapeOf(entry *catalog.Entry) recordedShape {
	i := slices.IndexFunc(t.shapes, func(shape recordedShape) bool { return entry != nil && shape.id == entry.Shape })
	if i < 0 {
		return recordedShape{}
	}
	return t.shapes[i]
}
