//go:build unix

package acceptance

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/avrotest"
)

// This file opens a study as a release left it. released_record_test.go tells what had happened to it.
// Its sources and tables are in a bucket, so that the paths in its state hold on any machine.

// objectMark starts the names in an archive that are objects. The others are files of the site.
const objectMark = "bucket/"

const firstSteps = "topics/steps+0+0.avro"

// Each kind of fact has a topic in which a checkpoint holds it, and one in which a manifest does.
var rounds = []string{"_folded", "_recent"}

// releasedSite has the sources and tables in a bucket, and the tree on disk.
func releasedSite(t *testing.T, bucket string) *site {
	s := newSite(t, func(t *testing.T, _, _ string) *store { return onS3(t, bucket, "study") }, onDisk)
	s.set("compression.type", "none")
	s.set("target.type", "local")
	s.set("target.s3", s.source.settings)
	s.set("iceberg.warehouse", "s3://"+s.source.bucket+"/lake")
	return s
}

// upload writes a source file. A record is "PROJECT/USER/NUMBER".
func (s *site) upload(name string, modified time.Time, records ...string) {
	var values []any
	for _, record := range records {
		var project, user string
		var n int
		_, err := fmt.Sscan(strings.ReplaceAll(record, "/", " "), &project, &user, &n)
		must(s.t, err)
		values = append(values, avrotest.Numbered(project, user, float64(firstHour+n), n))
	}
	s.source.put("topics/"+name+".avro", avrotest.File{Schema: avrotest.NumberedSchema}.Bytes(values...), modified)
}

// withKeys runs the program on the inputs that have keys beside values.
func (s *site) withKeys(run func(input string)) {
	s.set("source.keysBesideValues", true)
	run("pairs")
	s.set("source.keysBesideValues", false)
}

// inBucket runs the program on the tree in the bucket, which has no tables.
func (s *site) inBucket(run func(tree string)) {
	tables := s.settings["iceberg"]
	delete(s.settings, "iceberg")
	run("s3://" + s.source.bucket + "/erasing")
	s.settings["iceberg"] = tables
}

func (s *site) unpack(archive string) {
	packed, err := os.ReadFile(archive)
	must(s.t, err)
	stream, err := gzip.NewReader(bytes.NewReader(packed))
	must(s.t, err)
	for entries := tar.NewReader(stream); ; {
		entry, err := entries.Next()
		if err == io.EOF {
			return
		}
		must(s.t, err)
		content, err := io.ReadAll(entries)
		must(s.t, err)
		if key, isObject := strings.CutPrefix(entry.Name, objectMark); isObject {
			s.source.put(key, content, entry.ModTime)
		} else {
			s.target.put(entry.Name, content, entry.ModTime)
		}
	}
}

// assertNumbers reads a topic's outputs with the standard library.
func (s *site) assertNumbers(tree, topic string, want ...int) {
	s.t.Helper()
	var got []int
	for _, name := range s.target.list(tree) {
		if isOutput(name) && strings.Contains(name, "/"+topic+"/") {
			numbers, err := numbersIn(name, s.target.read(name))
			must(s.t, err)
			got = append(got, numbers...)
		}
	}
	slices.Sort(got)
	equal(s.t, "records of "+topic+" in "+tree, fmt.Sprint(got), fmt.Sprint(want))
}

// newestSnapshot gives the ID of the table of steps, and its number of rows.
func (s *site) newestSnapshot() (table, rows string) {
	version := strings.TrimSpace(string(s.source.read("lake/steps/metadata/version-hint.text")))
	var metadata struct {
		UUID      string `json:"table-uuid"`
		Snapshots []struct{ Summary map[string]string }
	}
	must(s.t, json.Unmarshal(s.source.read("lake/steps/metadata/v"+version+".metadata.json"), &metadata))
	return metadata.UUID, metadata.Snapshots[len(metadata.Snapshots)-1].Summary["total-records"]
}

// Never change an archive: it is what users have on their disks.
func TestAStudyAsAReleaseLeftItOpensWhole(t *testing.T) {
	t.Run("format2", func(t *testing.T) { opensWhole(t, "testdata/format2.tar.gz", "released", 1) })
	// Since format 3, an erasure also leaves the tombstone of a path that never was.
	t.Run("format3", func(t *testing.T) { opensWhole(t, "testdata/format3.tar.gz", "third", 2) })
}

func opensWhole(t *testing.T, archive, bucket string, tombstones int) {
	s := releasedSite(t, bucket)
	if _, err := os.Stat(archive); err != nil && *recordWith != "" {
		recorder{s, *recordWith}.record(archive)
		return
	}
	s.unpack(archive)
	s.assertStatusKnowsTheLedger()
	s.assertAnErasureIsFinished()
	s.assertARunGoesOn()
	s.assertFollowersGoOn(tombstones)
	s.assertAnErasureReachesAll()
}

func (s *site) assertStatusKnowsTheLedger() {
	process := s.start("status", "--as", "json")
	process.exitCode()
	var status struct {
		Topics []struct {
			Topic       string
			Gaps, Waits json.RawMessage
		}
	}
	must(s.t, json.Unmarshal([]byte(process.stdout.String()), &status))
	var gaps, blocked []string
	for _, topic := range status.Topics {
		if bytes.Contains(topic.Gaps, []byte(`"from":1,"to":4`)) {
			gaps = append(gaps, topic.Topic)
		}
		if bytes.Contains(topic.Waits, []byte("may not be")) {
			blocked = append(blocked, topic.Topic)
		}
	}
	equal(s.t, "topics with a gap", strings.Join(gaps, " "), "gaps_folded gaps_recent")
	equal(s.t, "blocked topics", strings.Join(blocked, " "), "blocked_folded blocked_recent")
}

func (s *site) assertAnErasureIsFinished() {
	outputs := func() int {
		return len(slices.DeleteFunc(s.source.list("erasing"), func(name string) bool { return !isOutput(name) }))
	}
	equal(s.t, "outputs before the commit is finished", outputs(), 3)
	s.inBucket(func(tree string) {
		s.run(0, "-o", tree, firstSteps)
		equal(s.t, "outputs after it", outputs(), 2)
		s.run(0, "erase", "-o", tree, "--sources=false", "--user", "leaver", "--yes")
		s.run(0, "audit", "-o", tree)
	})
	for _, name := range s.source.list("erasing") {
		equal(s.t, name+" has the ID", strings.Contains(name+string(s.source.read(name)), "leaver"), false)
	}
}

func (s *site) assertARunGoesOn() {
	later := longAgo.Add(2 * time.Hour)
	for _, round := range rounds {
		// Were the restart forgotten, this file would be compared, and its first row taken for the old one.
		s.upload("restarted"+round+"+0+2", later, "study/ann/3", "study/ann/12")
	}
	s.upload("steps+0+4", later, "study/leaver/5", "study/ann/6")
	// The notice of a file that was set aside had not been told.
	s.run(3).assertSays("aside_recent/20231114_2200.csv")
	s.withKeys(func(input string) {
		equal(s.t, "pairs that are read again", s.run(0, input).sum("summary", "files"), 0)
		s.run(0, "verify", input)
	})
	s.assertNumbers("output", "steps", 0, 2, 3, 4, 6)
	for _, round := range rounds {
		s.assertNumbers("output", "gaps"+round, 0, 5)
		s.assertNumbers("output", "restarted"+round, 0, 1, 2, 3, 3, 4, 10, 11, 12)
		s.assertNumbers("output", "withheld"+round, 0, 1)
		s.assertNumbers("output", "blocked"+round, 0, 1, 2, 3)
		s.assertNumbers("output", "aside"+round, 0, 1)
		s.assertNumbers("output", "paired"+round, 0)
	}
	equal(s.t, "files read by the next run", s.run(0).sum("summary", "files"), 0)
	s.run(0, "verify")
	s.run(0, "audit")
	s.assertNoStaging()
}

func (s *site) assertFollowersGoOn(tombstones int) {
	changes := s.run(0, "files", "--since", "cursor", "--topic", "steps", "--as", "json").stdout.String()
	equal(s.t, "changed outputs", strings.Count(changes, "\n"), 1+tombstones)
	equal(s.t, "erased outputs", strings.Count(changes, `".erased/`), tombstones)

	before, _ := s.newestSnapshot()
	s.run(0, "iceberg", "--topic", "steps")
	after, rows := s.newestSnapshot()
	equal(s.t, "the table's ID", after, before)
	equal(s.t, "rows in the table", rows, "5")

	s.run(0, "audit", "-o", "copy")
	s.run(0, "copy", "-o", "copy", "output")
	s.assertNumbers("copy", "steps", 0, 2, 3, 4, 6)
	s.assertNumbers("copy", "blocked_folded", 0, 1, 2, 3)
	equal(s.t, "files that the copy lacks", s.run(0, "-o", "copy").sum("summary", "files"), 0)
	s.run(0, "verify", "-o", "copy")
}

func (s *site) assertAnErasureReachesAll() {
	s.set("iceberg.warehouse", "") // the tree knows it
	s.run(0, "erase", "--user", "ann", "--yes").assertSays("/lake/steps")
	_, rows := s.newestSnapshot()
	equal(s.t, "rows in the table", rows, "1")
	s.assertNumbers("output", "steps", 2)
	left, err := filepath.Glob(filepath.Join(s.folder, "output/*/ann"))
	must(s.t, err)
	equal(s.t, "her folders, with the files that were set aside", len(left), 0)
	s.run(0, "audit")
}
