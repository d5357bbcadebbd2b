package catalog

import (
	"fmt"
	"strings"
	"testing"

	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

func hourly(user, hour int, rows int64) Entry {
	output := Entry{Path: target.Path{Name: fmt.Sprintf("p/u%d/t/%04d.csv", user, hour)}, Rows: rows}
	output.Add(int64(hour), true)
	return output
}

// Whatever is accepted stays in the tree, comes back the same, and is found by its path.
func FuzzPage(f *testing.F) {
	odd := Entry{Path: target.Path{Bucket: "b", Name: `a,"size":<é>`}, Rows: 3, Foreign: []RowRange{{0, 2}}, Participants: []Participant{{"p", "u"}}}
	_, seed, err := encodePage("1", []*Entry{new(hourly(0, 0, 1)), new(hourly(1, 0, 2)), &odd})
	must(f, err)
	f.Add(seed)
	f.Add([]byte(`{"path":"../a","size":1}`))
	f.Add([]byte(`{"path":"a","size":1,"rows":1,"foreign":[[0,9]]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		outputs, err := decodePage(data)
		if err != nil || len(outputs) == 0 {
			return
		}
		_, first, err := encodePage("1", outputs)
		must(t, err)
		again, err := decodePage(first)
		must(t, err)
		_, second, err := encodePage("1", again)
		if err != nil || string(first) != string(second) {
			t.Fatalf("%s came back as %s: %v", first, second, err)
		}
		index := indexPage(first)
		for _, output := range outputs {
			if found, err := index.find(output.Path); err != nil || found == nil || found.Path != output.Path || strings.HasPrefix(output.Name, "../") {
				t.Fatalf("%v is found as %v: %v", output.Path, found, err)
			}
		}
	})
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
