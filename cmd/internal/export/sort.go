package export

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"
	"strings"
	"sync"
	"unsafe"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/sorter"
)

// This file orders rows by user and time, and keeps the order of those that tie.

// place is where a row sorts.
type place struct {
	User   string
	Micros int64
}

func (p place) compare(other place) int {
	if p.User != other.User {
		return strings.Compare(p.User, other.User)
	}
	return cmp.Compare(p.Micros, other.Micros)
}

// sortedRun is encoded rows in memory.
type sortedRun struct {
	text  []byte
	lines []line
	users []string
	// isShuffled says that the text is not in the order of the lines.
	isShuffled, endsBatch bool
}

// line has no pointer, so that the collector need not look at a run.
type line struct {
	micros           int64
	user, start, end int32
}

func (r *sortedRun) placeOf(l line) place { return place{r.users[l.user], l.micros} }

const usualRunSize = 4 << 20

var spareRuns = sync.Pool{New: func() any { return &sortedRun{text: make([]byte, 0, usualRunSize)} }}

func newRun() *sortedRun {
	r := spareRuns.Get().(*sortedRun)
	*r = sortedRun{text: r.text[:0], lines: r.lines[:0], users: r.users[:0]}
	return r
}

func (r *sortedRun) size() int { return len(r.text) + len(r.lines)*int(unsafe.Sizeof(line{})) }

// note takes in the line with which the text now ends.
func (r *sortedRun) note(at place, start int) {
	r.isShuffled = r.isShuffled || len(r.lines) > 0 && at.compare(r.placeOf(r.lines[len(r.lines)-1])) < 0
	if len(r.users) == 0 || at.User != r.users[len(r.users)-1] {
		r.users = append(r.users, at.User)
	}
	r.lines = append(r.lines, line{at.Micros, int32(len(r.users) - 1), int32(start), int32(len(r.text))})
}

func (r *sortedRun) sorted() *sortedRun {
	if r.isShuffled {
		slices.SortFunc(r.lines, func(a, b line) int { return cmp.Or(r.placeOf(a).compare(r.placeOf(b)), int(a.start-b.start)) })
	}
	return r
}

func (r *sortedRun) writeTo(out io.Writer) error {
	if !r.isShuffled {
		_, err := out.Write(r.text)
		return err
	}
	for _, l := range r.lines {
		if _, err := out.Write(r.text[l.start:l.end]); err != nil {
			return err
		}
	}
	return nil
}

// merger writes a batch when it has all its runs. What outgrows its limit waits in a temporary file.
type merger struct {
	out         io.Writer
	kept        *sorter.Sorter[keptLine]
	held, limit int
	isKeeping   bool
}

type keptLine struct {
	Place place
	Text  []byte
}

func newMerger(tempDir string, limit int, out io.Writer) *merger {
	return &merger{out: out, limit: limit, kept: sorter.New(tempDir, func(a, b *keptLine) int { return a.Place.compare(b.Place) })}
}

func (m *merger) add(ctx context.Context, r *sortedRun) error {
	if r.endsBatch && !m.isKeeping {
		return r.writeTo(m.out)
	}
	text := bytes.Clone(r.text)
	for _, l := range r.lines {
		m.kept.Add(&keptLine{r.placeOf(l), text[l.start:l.end]})
	}
	m.held, m.isKeeping = m.held+r.size(), true
	if r.endsBatch {
		return m.merge(ctx)
	}
	if m.held < m.limit {
		return nil
	}
	m.held = 0
	return m.kept.Spill()
}

func (m *merger) merge(ctx context.Context) error {
	defer m.kept.Close()
	m.held, m.isKeeping = 0, false
	for l, err := range m.kept.All() {
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if _, err := m.out.Write(l.Text); err != nil {
			return err
		}
	}
	return nil
}
