package catalog

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	quickjson "github.com/go-json-experiment/json"
	"github.com/zeebo/xxh3"

	"github.com/radaroutputrestructure/radar-output-restructure/target"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
)

const (
	// PageSuffix ends the name of a page.
	PageSuffix     = ".page"
	maxPageEntries = 1024
	usualEntrySize = 512
	// parallelPages is low, as each page is in memory while it is rewritten.
	parallelPages = 4
)

// ErrDamagedPage says that a file of the catalog is missing or not as it was written.
var ErrDamagedPage = errors.New("this page of the catalog is damaged: audit --accept rebuilds it from the tree")

// Store is where the pages of a topic are.
type Store struct {
	Target target.Target
	Topic  string
}

func (s Store) path(name string) string { return s.Topic + "/" + name }

// Page is what a checkpoint knows of a file with some entries, a line of JSON each, in order. The file never changes.
type Page struct {
	Name string `json:"name"`
	// Content is the ContentID of the file.
	Content string `json:"content"`
	// From is the first entry's path. The page holds all up to that of the next page.
	From target.Path `json:"from"`
	// Times and Changed bound those of the entries.
	Times
	Changed Stamp `json:"changed"`
}

func (p Page) check() error {
	if !strings.HasSuffix(p.Name, PageSuffix) || strings.ContainsAny(p.Name, `/\`) {
		return fmt.Errorf("%q is not the name of a page", p.Name)
	}
	return nil
}

// contentID is [ContentID] without a copy of the bytes.
func contentID(data []byte) string { return fmt.Sprintf("%016x", xxh3.Hash(data)) }

// encodePage makes a page, under a name of its own, that starts with the prefix.
func encodePage(prefix string, entries []*Entry) (Page, []byte, error) {
	p := Page{Name: prefix + "." + rand.Text() + PageSuffix, From: entries[0].Path}
	lines := bytes.NewBuffer(make([]byte, 0, len(entries)*usualEntrySize))
	encoder := json.NewEncoder(lines)
	for _, entry := range entries {
		p.Merge(entry.Times)
		p.Changed = Stamp{max(p.Changed.Commit, entry.Changed.Commit), max(p.Changed.Millis, entry.Changed.Millis)}
		if err := encoder.Encode(entry); err != nil {
			return p, nil, err
		}
	}
	p.Content = contentID(lines.Bytes())
	return p, lines.Bytes(), nil
}

// decodeEntry is most of the work of a job that reads the catalog, so it uses the next version of encoding/json.
func decodeEntry(line []byte) (*Entry, error) {
	entry := new(Entry)
	if err := quickjson.Unmarshal(line, entry); err != nil {
		return nil, err
	}
	return entry, entry.check()
}

func (e *Entry) check() error {
	if !fs.ValidPath(e.Name) {
		return fmt.Errorf("%q is not a path inside the output folder", e.Name)
	}
	var reached int64
	for _, rows := range e.Foreign {
		if rows[0] < reached || rows[1] <= rows[0] || rows[1] > e.Rows {
			return fmt.Errorf("the entry of %s names rows that it lacks", e.Name)
		}
		reached = rows[1]
	}
	return nil
}

func decodePage(data []byte) (entries []*Entry, _ error) {
	entries = make([]*Entry, 0, bytes.Count(data, []byte{'\n'}))
	for line := range bytes.Lines(data) {
		entry, err := decodeEntry(line)
		if err != nil {
			return nil, err
		}
		if len(entries) > 0 && ComparePaths(entries[len(entries)-1].Path, entry.Path) >= 0 {
			return nil, fmt.Errorf("the entry of %s is out of order", entry.Name)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}

// pageIndex finds one entry of a page without decoding the others. It goes by the text with which a line starts.
type pageIndex map[string][]byte

func indexPage(data []byte) pageIndex {
	index := make(pageIndex, maxPageEntries)
	for line := range bytes.Lines(data) {
		// Within a string, these quotes would be escaped.
		path, _, _ := bytes.Cut(line, []byte(`,"size":`))
		index[string(path)] = line
	}
	return index
}

func (index pageIndex) find(path target.Path) (*Entry, error) {
	text, err := json.Marshal(path)
	if err != nil {
		return nil, err
	}
	line, found := index[string(text[:len(text)-1])]
	if !found {
		return nil, nil
	}
	return decodeEntry(line)
}

func (c *Catalog) readPage(ctx context.Context, p Page) ([]byte, error) {
	data, err := c.store.Target.ReadState(ctx, c.store.path(p.Name))
	if errors.Is(err, fs.ErrNotExist) || err == nil && contentID(data) != p.Content {
		return nil, c.damaged(p, ErrDamagedPage)
	}
	return data, err
}

func (c *Catalog) damaged(p Page, err error) error {
	return fmt.Errorf("cannot read the state file %s (see docs/operations.md): %w", c.store.path(p.Name), err)
}

func (c *Catalog) readEntries(ctx context.Context, p Page) ([]*Entry, error) {
	data, err := c.readPage(ctx, p)
	if err != nil {
		return nil, err
	}
	entries, err := decodePage(data)
	if err != nil {
		return nil, c.damaged(p, fmt.Errorf("%w: %w", err, ErrDamagedPage))
	}
	return entries, nil
}

// writePages shares the entries out evenly, so that a full page is not followed by an almost empty one.
func (c *Catalog) writePages(ctx context.Context, prefix string, entries []*Entry) ([]Page, error) {
	entries = slices.DeleteFunc(entries, func(entry *Entry) bool { return entry.Purged })
	count := (len(entries) + maxPageEntries - 1) / maxPageEntries
	pages, positions := make([]Page, count), make([]int, count)
	for i := range positions {
		positions[i] = i
	}
	return pages, parallel.Each(ctx, parallelPages, positions, func(ctx context.Context, i int) error {
		p, data, err := encodePage(prefix, entries[i*len(entries)/count:(i+1)*len(entries)/count])
		if err != nil {
			return err
		}
		pages[i] = p
		return c.store.Target.CreateState(ctx, c.store.path(p.Name), data)
	})
}

// PageNames gives those that the catalog stands on.
func (c *Catalog) PageNames() map[string]bool {
	names := map[string]bool{}
	for _, p := range c.pages {
		names[p.Name] = true
	}
	return names
}
