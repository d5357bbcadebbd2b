package rows

import (
	"slices"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
)

const (
	// shortRun is the average length below which copying rows together beats handling them apart.
	shortRun = 4 << 10
	// maxRecent bounds a cache that keeps layouts alive which the encoder has let go.
	maxRecent = 1 << 14
)

// Sorter shares out the rows of one file over its parts. Rows are encoded
// straight into a chunk, and mostly stay where they are until they are written.
type Sorter struct {
	store *Store
	rows  []byte // the chunk being filled
	runs  []run

	added  int
	place  *route.Place // of the last run
	schema *Schema
	last   *Part
	recent map[recentKey]*Part
	parts  map[partKey]*Part
}

// run is neighbouring rows of one part and layout.
type run struct {
	part *Part
	piece
}

type partKey struct {
	place     route.Place
	signature string
}

// recentKey is a quicker way to a part: it hashes no text.
type recentKey struct {
	place  *route.Place
	layout format.Layout
	schema *Schema
}

// Start begins a file. End it with End.
func (s *Sorter) Start(store *Store) {
	if s.rows == nil {
		s.rows = newChunk()
	}
	*s = Sorter{store: store, rows: s.rows[:0], runs: s.runs[:0], recent: map[recentKey]*Part{}, parts: map[partKey]*Part{}}
}

// Chunk is what the next row is to be appended to.
func (s *Sorter) Chunk() []byte { return s.rows }

// Add takes the chunk with one more row on it, that of the record which the router has just routed.
func (s *Sorter) Add(chunk []byte, place *route.Place, layout format.Layout, schema *Schema, router *route.Router) error {
	if place != s.place || schema != s.schema || layout != s.runs[len(s.runs)-1].layout {
		s.place, s.schema = place, schema
		s.runs = append(s.runs, run{s.part(place, layout, schema, router), piece{start: len(s.rows), layout: layout}})
	}
	last := &s.runs[len(s.runs)-1]
	s.last = last.part
	last.part.addMoment(router.LastMoment())
	if s.store.Numbered {
		last.part.addRecord(s.added)
	}
	s.added++
	last.rows++
	last.end = len(chunk)
	s.rows = chunk
	if len(chunk) >= chunkFull {
		return s.flush()
	}
	return nil
}

// Mention takes the users that the record has which was just added, beside its owner.
func (s *Sorter) Mention(users []string, owner string) {
	if s.last.Mentioned == nil {
		s.last.Mentioned = map[string]bool{}
	}
	for _, user := range users {
		if user != owner {
			s.last.Mentioned[user] = true
		}
	}
}

// Omit counts a record that gets no row, so that the others keep their numbers.
func (s *Sorter) Omit() { s.added++ }

func (s *Sorter) part(place *route.Place, layout format.Layout, schema *Schema, router *route.Router) *Part {
	p := s.recent[recentKey{place, layout, schema}]
	if p != nil {
		return p
	}
	key := partKey{*place, Signature(layout)}
	p = s.parts[key]
	fits, widens := p != nil, false
	if fits && format.IsOpen(layout) {
		narrow := p.Layout
		p.Layout, fits = format.Join(narrow, layout)
		widens = p.Layout != narrow
		p.Ragged = p.Ragged || layout.Signature() != narrow.Signature()
	}
	if !fits {
		p = &Part{Place: *place, Layout: layout, TimeField: router.PreferredTimeField()}
		s.parts[key] = p
		s.store.Parts = append(s.store.Parts, p)
		s.store.Size += partOverhead
	}
	// A router gives one pointer only to records that have the same IDs.
	project, user := router.LastIDs()
	p.Participants = with(p.Participants, catalog.Participant{Project: project, User: user})
	if len(p.Schemas) < catalog.MaxSchemas || widens {
		p.Schemas = with(p.Schemas, schema)
	}
	if len(s.recent) >= maxRecent {
		clear(s.recent)
	}
	s.recent[recentKey{place, layout, schema}] = p
	return p
}

func with[T comparable](list []T, item T) []T {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}

// End hands the last rows to the store, and lets go of its parts.
func (s *Sorter) End() error {
	err := s.flush()
	*s = Sorter{rows: s.rows, runs: s.runs}
	return err
}

// flush hands the chunk to the store.
func (s *Sorter) flush() error {
	if len(s.runs) == 0 {
		return nil
	}
	if len(s.runs) > 1 && len(s.rows)/len(s.runs) < shortRun {
		s.gather()
	}
	stored, empty, err := s.store.keep(s.rows)
	for _, run := range s.runs {
		run.chunk = stored
		run.part.add(run.piece)
	}
	clear(s.runs)
	s.rows, s.runs, s.place = empty, s.runs[:0], nil
	return err
}

// gather copies the rows to a new chunk, each part's together.
func (s *Sorter) gather() {
	for _, run := range s.runs {
		run.part.unplaced += run.end - run.start
	}
	gathered := slices.Grow(newChunk(), len(s.rows))[:len(s.rows)]
	placed := 0
	for i := range s.runs {
		run := &s.runs[i]
		p := run.part
		if p.unplaced > 0 {
			p.at = placed
			placed += p.unplaced
			p.unplaced = 0
		}
		size := copy(gathered[p.at:], s.rows[run.start:run.end])
		run.start, run.end = p.at, p.at+size
		p.at += size
	}
	recycleChunk(s.rows)
	s.rows = gathered
}
