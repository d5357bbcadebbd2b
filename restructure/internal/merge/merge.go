// Package merge holds rows against the outputs of their places: it compares them, removes
// duplicates, and stages the outputs' new versions with their entries in the catalog.
package merge

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/rows"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// Workers bound the work of all topics together.
type Workers struct {
	tempDir  string
	outputs  chan struct{} // one for each output that is open
	keyLists chan *keyList // those that are idle, of one for each core
}

// NewWorkers allows that many outputs to be open, and to be deduplicated, at once.
func NewWorkers(openFiles, threads int, tempDir string) *Workers {
	w := &Workers{tempDir: tempDir, outputs: make(chan struct{}, openFiles), keyLists: make(chan *keyList, threads)}
	for range threads {
		w.keyLists <- new(keyList)
	}
	return w
}

// Options say which outputs a [Merger] works on, and how.
type Options struct {
	Target          target.Target
	Journal         *journal.Journal
	Topic           string
	OmitSchemaFiles bool
	// Shape is that of the rows, and ShapeID what the journal knows it by.
	tree.Shape
	ShapeID string

	Workers *Workers
	// Timed is deferred at the start of a phase.
	Timed func(phase string, start time.Time)
}

// Merger works on the outputs of one topic, in one shape.
type Merger struct {
	Options
	// HasNoUnknown says that a listing has just shown no output without an entry, and WasEmpty none at all. What it
	// did not show is then not asked for. Should a file have come since, the commit meets it as a conflict.
	HasNoUnknown, WasEmpty bool

	matcher func() *route.Matcher
	// unlisted has the sizes of outputs that were met without an entry, by the name of their first attempt.
	unlisted sync.Map
	// inferred tells, by its ID, whether a schema was inferred from JSON.
	inferred sync.Map
	// schemaFiles has the paths of those that were looked for, if the tree WasEmpty.
	schemaFiles sync.Map
}

// New makes no request.
func New(options Options) *Merger {
	return &Merger{Options: options, matcher: sync.OnceValue(func() *route.Matcher {
		return options.Template.NewMatcher(options.Topic, []string{options.Extension()})
	})}
}

// destination is a place, with the rows of a batch that go there.
type destination struct {
	place route.Place
	parts []*rows.Part
	// restoring is that of the [Work], if the rows are to be written.
	restoring map[*rows.Part]bool

	// What comparing has seen of the outputs. Stale says that one is not as the catalog says.
	stale bool
	Shortfall
	// examined has what reading them whole has shown, by attempt. It is nil unless that was needed.
	examined map[int]*finding
	former   []*finding
	written  []*Written
	obstacle *obstacleError
}

func pathOf(place route.Place, attempt int) target.Path {
	return target.Path{Bucket: place.Bucket, Name: place.Path(attempt)}
}

// eachDestination works on several places at once, and gives them in the order of their first rows.
// The rows that are left out are skipped from the start.
func (m *Merger) eachDestination(
	ctx context.Context, parts []*rows.Part, leftOut map[*rows.Part]rows.Set, work func(context.Context, *destination) error,
) ([]*destination, error) {
	for _, p := range parts {
		p.Skip = rows.Set{}
		p.Skip.AddAll(leftOut[p])
	}
	places, byPlace := rows.Group(parts, func(p *rows.Part) route.Place { return p.Place })
	all := make([]*destination, len(places))
	for i, place := range places {
		all[i] = &destination{place: place, parts: byPlace[place]}
	}
	err := parallel.Each(ctx, cap(m.Workers.outputs), inCatalogOrder(places), func(ctx context.Context, i int) error {
		m.Workers.outputs <- struct{}{}
		defer func() { <-m.Workers.outputs }()
		return work(ctx, all[i])
	})
	return all, err
}

// inCatalogOrder gives the positions of some places, such that looking them up reads each page once.
func inCatalogOrder(places []route.Place) []int {
	paths, positions := make([]target.Path, len(places)), make([]int, len(places))
	for i, place := range places {
		paths[i], positions[i] = pathOf(place, 0), i
	}
	slices.SortFunc(positions, func(a, b int) int { return catalog.ComparePaths(paths[a], paths[b]) })
	return positions
}

// StoredBytes is about how much of the tree is read to merge rows into some places.
func (m *Merger) StoredBytes(ctx context.Context, places []route.Place) (total int64, _ error) {
	for _, i := range inCatalogOrder(places) {
		path := pathOf(places[i], 0)
		entry, err := m.Journal.Catalog.Entry(ctx, path)
		if err != nil {
			return 0, err
		}
		if entry != nil {
			total += entry.Size
		} else if size, met := m.unlisted.Load(path); met {
			total += size.(int64)
		}
	}
	return total, nil
}
