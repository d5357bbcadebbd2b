//go:build unix

package acceptance

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"flag"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/avrotest"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/testserver"
)

var recordWith = flag.String("record-with", "", "the `program` of a release, with which to record a study's archive that does not exist yet")

// recorder runs a release.
type recorder struct {
	*site
	program string
}

// nobody stands in for root, whom no folder would block.
const nobody = 65534

func (r recorder) run(code int, args ...string) {
	r.t.Helper()
	p := r.prepare(args...)
	p.command.Path = r.program
	if os.Geteuid() == 0 {
		must(r.t, os.Chown(r.folder, nobody, nobody))
		p.command.SysProcAttr.Credential = &syscall.Credential{Uid: nobody, Gid: nobody}
	}
	p.start().assertExit(code)
}

func (r recorder) record(archive string) {
	r.set("includeProjectIds", []string{"study"})
	r.upload("steps+0+0", longAgo, "study/ann/0", "study/leaver/1", "study/bob/2")
	r.run(0)
	r.run(0, "files", "--save", "cursor")
	r.run(0, "iceberg")
	r.interruptAnErasure()

	r.meetFaults(rounds[0], 0)
	r.run(0, "erase", "--sources=false", "--user", "leaver", "--yes") // which folds each journal
	r.run(0, "copy", "-o", "copy", "output")
	r.upload("steps+0+3", longAgo, "study/ann/3")
	r.meetFaults(rounds[1], 1)
	r.run(0, "copy", "-o", "copy", "output")
	r.run(0, "iceberg", "--topic", "steps")
	r.upload("steps+1+0", longAgo, "study/ann/4")

	// The process dies before it has told of the file that it set aside, and put its old row back.
	state := r.target.list("output/.restructure/aside" + rounds[1])
	told := slices.IndexFunc(state, func(name string) bool { return bytes.Contains(r.target.read(name), []byte(`"told"`)) })
	for _, name := range state[told:] {
		r.target.remove(name)
	}
	rebuilt := "output/study/ann/aside" + rounds[1] + "/20231114_2200.csv"
	lines := slices.Collect(bytes.Lines(r.target.read(rebuilt)))
	r.target.put(rebuilt, bytes.Join(lines[:len(lines)-1], nil), longAgo)
	r.pack(archive)
}

// interruptAnErasure leaves a tree in the bucket whose last commit has yet to remove its files.
func (r recorder) interruptAnErasure() {
	r.inBucket(func(tree string) {
		r.run(0, "-o", tree, firstSteps)
		proxy := r.proxy("source") // whose block the target shares
		failAt(proxy, step{http.MethodDelete, readOutput.key}, testserver.Invalid)
		r.run(1, "erase", "-o", tree, "--sources=false", "--user", "leaver", "--yes")
		r.set("source.s3.endpoint", r.source.endpoint)
	})
}

// meetFaults makes a topic for each kind of fact. Its first runs end with that code.
func (r recorder) meetFaults(round string, code int) {
	r.upload("gaps"+round+"+0+0+0", longAgo, "study/ann/0")
	r.upload("gaps"+round+"+0+5+5", longAgo, "study/ann/5")
	r.upload("restarted"+round+"+0+0", longAgo, "study/ann/0", "study/ann/1", "study/ann/2", "study/ann/3")
	r.upload("restarted"+round+"+0+4", longAgo, "study/ann/4")
	r.upload("withheld"+round+"+0+0", longAgo, "study/ann/0", "other/cy/1")
	r.upload("blocked"+round+"+0+0", longAgo, "study/ann/0", "study/bob/1")
	r.upload("aside"+round+"+0+0", longAgo, "study/ann/0")
	r.run(code)

	const key = `{"type":"record","name":"K","fields":[{"name":"projectId","type":"string"},{"name":"userId","type":"string"}]}`
	const value = `{"type":"record","name":"V","fields":[{"name":"time","type":"double"},{"name":"n","type":"long"}]}`
	pair := "pairs/paired" + round + "+0+0"
	r.source.put(pair+".keys.avro", avrotest.File{Schema: key}.Bytes(map[string]any{"projectId": "study", "userId": "ann"}), longAgo)
	r.source.put(pair+".avro", avrotest.File{Schema: value}.Bytes(map[string]any{"time": float64(firstHour), "n": int64(0)}), longAgo)
	r.withKeys(func(input string) { r.run(0, input) })

	r.source.remove("topics/gaps" + round + "+0+0+0.avro")
	r.source.remove("topics/restarted" + round + "+0+4.avro")
	r.upload("restarted"+round+"+0+0", longAgo.Add(time.Hour), "study/ann/10", "study/ann/11")
	must(r.t, os.Chmod(filepath.Join(r.folder, "output/study/bob/blocked"+round), 0o555))
	r.upload("blocked"+round+"+0+2", longAgo, "study/ann/2", "study/bob/3")
	must(r.t, os.WriteFile(filepath.Join(r.folder, "output/study/ann/aside"+round, "20231114_2200.csv"), []byte("a,\"b\n\x00"), 0o644))
	r.upload("aside"+round+"+0+1", longAgo, "study/ann/1")
	r.run(1)
}

// pack keeps the times of the files, which are part of their versions.
func (s *site) pack(archive string) {
	file, err := os.OpenFile(archive, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(s.t, err)
	stream := gzip.NewWriter(file)
	entries := tar.NewWriter(stream)
	add := func(name string, content []byte, modified time.Time) {
		must(s.t, entries.WriteHeader(&tar.Header{Name: name, Size: int64(len(content)), Mode: 0o644, ModTime: modified, Format: tar.FormatPAX}))
		_, err := entries.Write(content)
		must(s.t, err)
	}
	for object := range sharedMinIO(s.t).Client.ListObjectsIter(s.t.Context(), s.source.bucket, minio.ListObjectsOptions{Recursive: true}) {
		must(s.t, object.Err)
		add(objectMark+object.Key, s.source.read(object.Key), object.LastModified)
	}
	for _, name := range slices.Concat(s.target.list("output"), s.target.list("copy"), []string{"cursor"}) {
		info, err := os.Stat(filepath.Join(s.folder, name))
		must(s.t, err)
		if !strings.HasSuffix(name, "/lock") {
			add(name, s.target.read(name), info.ModTime())
		}
	}
	must(s.t, errors.Join(entries.Close(), stream.Close(), file.Close()))
}
