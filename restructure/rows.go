package restructure

import (
	"bytes"
	"cmp"
	"context"
	"slices"
	"sync"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/scratch"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
)

const (
	chunkSize = 256 << 10
	chunkFull = chunkSize - 8<<10
	// partOverhead is about what a part and its output cost beside their rows.
	partOverhead = 512
	// fileInMemory is what any file may keep in memory, which bounds the number of temporary files.
	fileInMemory = 4 << 20
)

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

func newChunk() []byte { return chunks.Get().(*[chunkSize]byte)[:0] }

func recycleChunk(chunk []byte) {
	if cap(chunk) == chunkSize {
		chunks.Put((*[chunkSize]byte)(chunk[:chunkSize]))
	}
}

// rowStore holds the rows of one source file: in memory, and in a temporary file once the job has its fill.
type rowStore struct {
	job      *Job
	parts    []*part // in the order of their first rows
	size     int64
	memory   [][]byte
	inMemory int64
	spilled  *scratch.Buffer
}

// chunk is where stored rows are: in data, or else in the temporary file.
type chunk struct {
	data   []byte
	offset int64
}

// store takes a chunk of rows, and gives an empty one back.
func (s *rowStore) store(rows []byte) (stored *chunk, empty []byte, err error) {
	s.size += int64(len(rows))
	if s.inMemory >= fileInMemory && s.job.rowBytes.Load() >= 2*s.job.batchBytes {
		if s.spilled == nil {
			s.spilled = scratch.New(s.job.options.TempDir, 0)
		}
		stored = &chunk{offset: s.spilled.Size()}
		_, err = s.spilled.Write(rows)
		return stored, rows[:0], err
	}
	if len(rows) < chunkSize/2 {
		empty, rows = rows[:0], bytes.Clone(rows)
	} else {
		empty = newChunk()
	}
	s.memory = append(s.memory, rows)
	s.inMemory += int64(cap(rows))
	s.job.rowBytes.Add(int64(cap(rows)))
	return &chunk{data: rows}, empty, nil
}

func (s *rowStore) free() {
	for _, rows := range s.memory {
		recycleChunk(rows)
	}
	if s.job.rowBytes.Add(-s.inMemory); s.spilled != nil {
		s.spilled.Close()
	}
	*s = rowStore{job: s.job}
}

// part is the rows of one source file that go to one output file.
type part struct {
	file   *sourceFile
	place  route.Place
	layout format.Layout // the first row's; all have its signature
	pieces []piece
	rows   int
	// skip has the rows that are not to be written: they are held, or a later one replaces them.
	skip rowSet
	// While a chunk is gathered, the part's bytes in it are first counted and then given a position.
	unplaced, at int
}

func (p *part) add(next piece) {
	p.rows += next.rows
	if n := len(p.pieces) - 1; n >= 0 && p.pieces[n].chunk == next.chunk && p.pieces[n].end == next.start && p.pieces[n].layout == next.layout {
		p.pieces[n].end, p.pieces[n].rows = next.end, p.pieces[n].rows+next.rows
	} else {
		p.pieces = append(p.pieces, next)
	}
}

// piece is a run of rows with one layout.
type piece struct {
	chunk      *chunk
	start, end int
	rows       int
	layout     format.Layout
}

// load gives the rows of a piece. It may use buffer for them.
func (p *part) load(piece piece, buffer *[]byte) ([]byte, error) {
	if piece.chunk.data != nil {
		return piece.chunk.data[piece.start:piece.end], nil
	}
	*buffer = slices.Grow((*buffer)[:0], piece.end-piece.start)[:piece.end-piece.start]
	_, err := p.file.spilled.ReadAt(*buffer, piece.chunk.offset+int64(piece.start))
	return *buffer, err
}

// writeTo writes the rows that are not skipped.
func (p *part) writeTo(ctx context.Context, writer format.Writer) error {
	if p.skip.count > 0 {
		rows := cursor{parts: []*part{p}}
		for rows.next() {
			if err := writer.Write(rows.row, rows.layout); err != nil {
				return err
			}
		}
		return rows.err
	}
	var buffer []byte
	for _, piece := range p.pieces {
		rows, err := p.load(piece, &buffer)
		if err = cmp.Or(err, context.Cause(ctx)); err == nil {
			err = writer.Write(rows, piece.layout)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cursor steps through the rows of some parts, but for those that are skipped.
type cursor struct {
	parts  []*part // the current one, and those to come
	index  int     // of the row in its part
	row    []byte
	layout format.Layout
	err    error

	started      int // rows of the current part
	piece, left  int // the next piece, and the rows left in this one
	rest, buffer []byte
}

func (c *cursor) next() bool {
	for len(c.parts) > 0 && c.err == nil {
		switch p := c.parts[0]; {
		case c.left > 0:
			c.row, c.rest = c.layout.Split(c.rest)
			if c.index, c.started, c.left = c.started, c.started+1, c.left-1; !p.skip.has(c.index) {
				return true
			}
		case c.piece < len(p.pieces):
			piece := p.pieces[c.piece]
			c.piece, c.left, c.layout = c.piece+1, piece.rows, piece.layout
			c.rest, c.err = p.load(piece, &c.buffer)
		default:
			c.parts, c.piece, c.started = c.parts[1:], 0, 0
		}
	}
	return false
}

// skipRow leaves the current row out from now on.
func (c *cursor) skipRow() { c.parts[0].skip.add(c.index) }

// rowSet is a set of row numbers.
type rowSet struct {
	bits  []uint64
	count int
}

func (s *rowSet) has(row int) bool { return row/64 < len(s.bits) && s.bits[row/64]&(1<<(row%64)) != 0 }

// add takes a row that is not in the set.
func (s *rowSet) add(row int) {
	for row/64 >= len(s.bits) {
		s.bits = append(s.bits, 0)
	}
	s.bits[row/64] |= 1 << (row % 64)
	s.count++
}
