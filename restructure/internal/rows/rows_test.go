package rows

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/radaroutputrestructure/radar-output-restructure/format"
	"github.com/radaroutputrestructure/radar-output-restructure/format/avro"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/avrotest"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
)

const records = 20_000 // which take several chunks

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// fill has three users take turns, and gives their lines.
func fill(t *testing.T, store *Store) (lines [3][]string) {
	parsed, err := avro.ParseSchema([]byte(avrotest.NumberedSchema))
	must(t, err)
	encoder, err := format.CSV{}.NewEncoder(parsed, nil)
	must(t, err)
	template, err := route.New(route.Options{})
	must(t, err)
	var values []any
	for n := range records {
		values = append(values, avrotest.Numbered("p", fmt.Sprint("u", n%3), float64(n)/1000, n))
	}
	router, schema := template.NewRouter("t", parsed), NewSchema(avrotest.NumberedSchema, parsed)
	var sorter Sorter
	sorter.Start(store)
	for n, record := range avrotest.Encode(avrotest.NumberedSchema, values...) {
		var decoder avro.Decoder
		decoder.Reset(record)
		start := len(sorter.Chunk())
		chunk, layout := encoder.Encode(sorter.Chunk(), &decoder)
		lines[n%3] = append(lines[n%3], string(chunk[start:]))
		place, err := router.Route(t.Context(), record)
		must(t, err)
		must(t, sorter.Add(chunk, place, layout, schema, router))
	}
	must(t, sorter.End())
	return lines
}

func TestRowsComeBackInOrderFromMemoryAndFromDisk(t *testing.T) {
	for _, place := range []string{"memory", "disk", "memory and then disk"} {
		onDisk := place != "memory"
		space := &Space{Memory: 1 << 30, TempDir: t.TempDir()}
		store := &Store{Space: space, Numbered: true, ToDisk: new(atomic.Bool)}
		store.ToDisk.Store(place == "disk")
		lines := fill(t, store)
		if onDisk {
			must(t, store.Spill())
		}
		if names, _ := os.ReadDir(space.TempDir); len(names) > 0 || onDisk != (space.onDisk.Load() > 0) || onDisk != (space.inMemory.Load() == 0) {
			t.Errorf("%d bytes are on disk, as %v, and %d in memory", space.onDisk.Load(), names, space.inMemory.Load())
		}
		for user, part := range store.Parts {
			want := []catalog.Participant{{Project: "p", User: fmt.Sprint("u", user)}}
			if !slices.Equal(part.Participants, want) || part.Times.First != int64(user) || part.TimeField != "value.time" {
				t.Errorf("part %d is of %v, from %+v by %q", user, part.Participants, part.Times, part.TimeField)
			}
			for row, record := range part.Records {
				if record != 3*row+user {
					t.Fatalf("row %d of part %d is record %d", row, user, record)
				}
			}
			if user == 1 {
				part.Skip.Add(2)
				lines[user] = slices.Delete(lines[user], 2, 3)
			}
			var text bytes.Buffer
			must(t, Write(t.Context(), format.CSV{}.Continue(&text, part.Layout), []*Part{part}))
			if text.String() != strings.Join(lines[user], "") {
				t.Errorf("part %d has other rows", user)
			}
		}
		store.Free()
		if space.onDisk.Load() != 0 || space.inMemory.Load() != 0 {
			t.Errorf("%d and %d bytes are left", space.onDisk.Load(), space.inMemory.Load())
		}
	}
}

func TestThereIsNoRoomInAFolderThatCannotBeWritten(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o644))
	if room := (&Space{TempDir: file}).RoomOnDisk(); room > 0 {
		t.Errorf("got %d", room)
	}
}
