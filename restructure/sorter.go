package restructure

import (
	"slices"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
)

// shortRun is the average length below which copying rows together beats handling them apart.
const shortRun = 4 << 10

// sorter shares out the rows of one file over its parts. Rows are encoded
// straight into a chunk, and mostly stay where they are until they are written.
type sorter struct {
	file *sourceFile
	rows []byte // the chunk being filled
	runs []run

	place  *route.Place // of the last run
	recent map[recentKey]*part
	parts  map[partKey]*part
}

// run is neighbouring rows of one part and layout.
type run struct {
	part *part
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
}

func (s *sorter) start(file *sourceFile) {
	if s.rows == nil {
		s.rows = newChunk()
	}
	*s = sorter{file: file, rows: s.rows[:0], runs: s.runs[:0], recent: map[recentKey]*part{}, parts: map[partKey]*part{}}
}

// add takes the chunk with one more row on it.
func (s *sorter) add(rows []byte, place *route.Place, layout format.Layout) error {
	if place != s.place || layout != s.runs[len(s.runs)-1].layout {
		s.place, s.runs = place, append(s.runs, run{s.part(place, layout), piece{start: len(s.rows), layout: layout}})
	}
	last := &s.runs[len(s.runs)-1]
	last.rows++
	if last.end, s.rows = len(rows), rows; len(rows) >= chunkFull {
		return s.flush()
	}
	return nil
}

func (s *sorter) part(place *route.Place, layout format.Layout) *part {
	p := s.recent[recentKey{place, layout}]
	if p != nil {
		return p
	}
	key := partKey{*place, layout.Signature()}
	if p = s.parts[key]; p == nil {
		p = &part{file: s.file, place: *place, layout: layout}
		s.parts[key], s.file.parts = p, append(s.file.parts, p)
		s.file.size += partOverhead
	}
	if len(s.recent) >= 1<<16 { // it keeps layouts alive that the encoder has let go
		clear(s.recent)
	}
	s.recent[recentKey{place, layout}] = p
	return p
}

func (s *sorter) flush() error {
	if len(s.runs) == 0 {
		return nil
	}
	if len(s.runs) > 1 && len(s.rows)/len(s.runs) < shortRun {
		s.gather()
	}
	stored, empty, err := s.file.store(s.rows)
	for _, run := range s.runs {
		run.chunk = stored
		run.part.add(run.piece)
	}
	clear(s.runs)
	s.rows, s.runs, s.place = empty, s.runs[:0], nil
	return err
}

// gather copies the rows to a new chunk, each part's together.
func (s *sorter) gather() {
	for _, run := range s.runs {
		run.part.at, run.part.unplaced = 0, run.part.unplaced+run.end-run.start
	}
	gathered, placed := slices.Grow(newChunk(), len(s.rows))[:len(s.rows)], 0
	for i := range s.runs {
		run, p := &s.runs[i], s.runs[i].part
		if p.unplaced > 0 {
			p.at, placed, p.unplaced = placed, placed+p.unplaced, 0
		}
		size := copy(gathered[p.at:], s.rows[run.start:run.end])
		run.start, run.end, p.at = p.at, p.at+size, p.at+size
	}
	recycleChunk(s.rows)
	s.rows = gathered
}
