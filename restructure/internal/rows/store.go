// Package rows holds rows between their source file and their output, in memory and spilled to disk.
package rows

import (
	"bytes"
	"sync"
	"sync/atomic"
)

const (
	chunkSize = 256 << 10
	chunkFull = chunkSize - 8<<10
	// fileInMemory is what any file may keep in memory, so that a run of small files needs no temporary folder.
	fileInMemory = 4 << 20
)

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

func newChunk() []byte { return chunks.Get().(*[chunkSize]byte)[:0] }

func recycleChunk(chunk []byte) {
	if cap(chunk) == chunkSize {
		chunks.Put((*[chunkSize]byte)(chunk[:chunkSize]))
	}
}

// Store holds the rows of one source file. Its user frees it.
type Store struct {
	Space *Space
	// Numbered has each part remember which of the file's records its rows are.
	Numbered bool
	// ToDisk, while it is true, has rows spilled although there is memory for them. It may be nil.
	ToDisk *atomic.Bool

	// Parts are in the order of their first rows.
	Parts []*Part
	// Size is about what the rows and their parts take, in bytes.
	Size int64

	chunks   []*chunk
	inMemory int64
}

// chunk is where stored rows are: in data, or else in a temporary file.
type chunk struct {
	data   []byte
	file   *segment
	offset int64
}

// keep takes a chunk of rows, and gives an empty one back.
func (s *Store) keep(rows []byte) (stored *chunk, empty []byte, err error) {
	s.Size += int64(len(rows))
	switch {
	case s.ToDisk != nil && s.ToDisk.Load(), s.inMemory >= fileInMemory && s.Space.MemoryIsFull():
		stored, err = s.Space.spill(rows)
		empty = rows[:0]
	case len(rows) < chunkSize/2:
		stored, empty = &chunk{data: bytes.Clone(rows)}, rows[:0]
	default:
		stored, empty = &chunk{data: rows}, newChunk()
	}
	s.chunks = append(s.chunks, stored)
	s.inMemory += int64(cap(stored.data))
	s.Space.inMemory.Add(int64(cap(stored.data)))
	return stored, empty, err
}

// Spill moves the rows that are in memory to disk.
func (s *Store) Spill() error {
	for _, stored := range s.chunks {
		rows := stored.data
		if rows == nil {
			continue
		}
		onDisk, err := s.Space.spill(rows)
		*stored = *onDisk
		s.inMemory -= int64(cap(rows))
		s.Space.inMemory.Add(-int64(cap(rows)))
		recycleChunk(rows)
		if err != nil {
			return err
		}
	}
	return nil
}

// Free gives up the rows.
func (s *Store) Free() {
	for _, stored := range s.chunks {
		if stored.file != nil {
			s.Space.release(stored.file)
		}
		recycleChunk(stored.data)
	}
	s.Space.inMemory.Add(-s.inMemory)
	s.Parts, s.Size, s.chunks, s.inMemory = nil, 0, nil, 0
}
