//go:build unix

package acceptance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// The tree of this test has two users with two hours each, and the damage is to the first user's first hour.
const (
	rowsOfAnOutput = 2000
	rowsOfTheTree  = 4 * rowsOfAnOutput
	// someRows stands for more than the other outputs have, and fewer than all.
	someRows = -1
)

// readers give the number of rows that a command takes from the tree, which must end with an exit code.
var readers = map[string]func(s *site, code int) (*process, int){
	"export": func(s *site, code int) (*process, int) {
		p := s.run(code, "export", "--topic", "steps", "--as", "json")
		return p, strings.Count(p.stdout.String(), "\n")
	},
	"report": func(s *site, code int) (*process, int) {
		p := s.run(code, "report", "--stat", "value.n", "--as", "json")
		return p, sumOf(s.t, p.stdout.String(), "records")
	},
	"copy": func(s *site, code int) (*process, int) {
		p := s.run(code, "copy", "-o", "copy", "-f", "json", "output")
		return p, sumOf(s.t, s.run(0, "files", "-o", "copy", "--as", "json").stdout.String(), "rows")
	},
	"iceberg": func(s *site, code int) (*process, int) {
		p := s.run(code, "iceberg", "--warehouse", "lake")
		text, err := os.ReadFile(filepath.Join(s.folder, "lake/steps/metadata/v1.metadata.json"))
		must(s.t, err)
		var table struct {
			Snapshots []struct {
				Summary struct {
					Rows int `json:"total-records,string"`
				}
			}
		}
		must(s.t, json.Unmarshal(text, &table))
		return p, table.Snapshots[0].Summary.Rows
	},
}

func sumOf(t *testing.T, lines, figure string) (sum int) {
	for line := range strings.Lines(lines) {
		var figures map[string]any
		must(t, json.Unmarshal([]byte(line), &figures))
		sum += int(figures[figure].(float64))
	}
	return sum
}

func TestEveryReaderTakesTheSameRowsFromADamagedTreeAndSaysSo(t *testing.T) {
	rewrite := func(change func([]byte) []byte) func(*site, string) {
		return func(s *site, output string) {
			content, err := os.ReadFile(output)
			must(s.t, err)
			must(s.t, os.WriteFile(output, change(content), 0o644))
		}
	}
	const others = rowsOfTheTree - rowsOfAnOutput
	for name, c := range map[string]struct {
		compression string
		damage      func(s *site, output string)
		rows        int
		// fault is what audit calls it, and code the exit code of the readers.
		fault string
		code  int
	}{
		"lost":                 {"gzip", func(s *site, output string) { must(s.t, os.Remove(output)) }, others, "lost", 3},
		"emptied":              {"gzip", rewrite(func([]byte) []byte { return nil }), others, "unreadable", 3},
		"cut":                  {"gzip", rewrite(func(b []byte) []byte { return b[:len(b)*3/4] }), someRows, "unreadable", 3},
		"cut in its last cell": {"none", rewrite(func(b []byte) []byte { return b[:len(b)-2] }), rowsOfTheTree - 1, "changed", 3},
		"shortened":            {"none", rewrite(func(b []byte) []byte { return bytes.Join(bytes.SplitAfter(b, []byte("\n"))[:4], nil) }), others + 3, "changed", 3},
		"rotten": {"gzip", rewrite(func(b []byte) []byte {
			b[len(b)-6]++ // in the checksum
			return b
		}), others, "unreadable", 3},
		"one digit changed": {"none", rewrite(func(b []byte) []byte { return bytes.Replace(b, []byte(",4\n"), []byte(",5\n"), 1) }), rowsOfTheTree, "changed", 3},
		"unknown": {"none", func(s *site, output string) {
			row := fmt.Sprintf("key.projectId,key.userId,key.sourceId,value.time,value.n\nstudy,%s,phone,%d.5,-1\n", s.userOf(0), firstHour)
			must(s.t, os.WriteFile(strings.Replace(output, ".csv", "_1.csv", 1), []byte(row), 0o644))
		}, rowsOfTheTree + 1, "unknown", 0},
		"erased and back": {"gzip", func(s *site, output string) {
			folder, backup := filepath.Dir(output), filepath.Join(s.folder, "backup")
			must(s.t, os.CopyFS(backup, os.DirFS(folder)))
			s.run(0, "erase", "--user", s.userOf(0), "--sources=false", "--yes")
			must(s.t, os.CopyFS(folder, os.DirFS(backup)))
		}, rowsOfTheTree / 2, "erased", 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, onDisk, onDisk)
			s.set("compression.type", c.compression)
			s.add("steps", 1, rowsOfTheTree)
			s.run(0)
			output := "study/" + s.userOf(0) + "/steps/20231114_2200"
			names, err := filepath.Glob(filepath.Join(s.folder, "output", output+".*"))
			must(t, err)
			c.damage(s, names[0])

			var counts []int
			for command, read := range readers {
				p, rows := read(s, c.code)
				if c.code != 0 {
					p.assertSays(output)
				}
				if rows != c.rows && (c.rows != someRows || rows <= others || rows >= rowsOfTheTree) {
					t.Errorf("%s takes %d rows", command, rows)
				}
				counts = append(counts, rows)
			}
			equal(t, "different counts of rows", len(slices.Compact(counts)), 1)
			code := 3
			if c.fault == "unknown" {
				code = 0
			}
			s.run(code, "audit").assertSays(c.fault + ": " + output)
			s.run(c.code, "files", "--as", "sha256sum")
		})
	}
}
