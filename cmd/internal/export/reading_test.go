package export

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/avrotest"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/testserver"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/treetest"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

func TestATopicsOwnTemplateAndTimeFieldAreUsed(t *testing.T) {
	from := treetest.New(t, route.Options{Format: "${topic}/${filename}", Properties: map[string]string{"timeField": "value.at", "timeUnit": "ms"}})
	from.Put("t/19700101_0000.csv", "key,value.at,value.time\nb,1,3.0\na,2000,1.0\na,1000,2.0\n")
	expect(t, from, Options{Fields: []string{"key", "value.at"}}, "key,value.at\na,1000\na,2000\nb,1\n")
}

func TestACorruptFileIsNamedOnceAndTheRestDelivered(t *testing.T) {
	for _, e := range encodings {
		from := treeOf(t)
		for n := range 3 {
			from.Write(e.Format, e.compression, "t", avrotest.NumberedSchema, avrotest.Numbered("p", "u", float64(n*3600), n), avrotest.Numbered("p", "u", float64(n*3600), n))
		}
		name := "p/u/t/19700101_0100" + e.Extension() + e.compression.Extension()
		whole, err := os.ReadFile(filepath.Join(from.Root, name))
		if err != nil {
			t.Fatal(err)
		}
		for _, content := range [][]byte{whole[:len(whole)-4], make([]byte, 100)} {
			out, log, err := run(t, from.Put(name, string(content)), Options{Fields: []string{"value.n"}})
			if strings.ReplaceAll(out, "1\n", "") != "value.n\n0\n0\n2\n2\n" || !errors.Is(err, tree.ErrDamaged) || strings.Count(log, name) != 1 {
				t.Errorf("%s gives %q, %q, %v", name, out, log, err)
			}
		}
	}
}

func TestADamagedRowCostsOnlyItself(t *testing.T) {
	from := treeOf(t, hour0+".csv", "a,b\n1,2\n3,4,5\n6,7\n", hour0+"_1.json", `{"a":8}{"c":oops}{"a":9}`)
	out, log, err := run(t, from, Options{Fields: []string{"a", "b"}})
	if out != "a,b\n8,\n9,\n1,2\n6,7\n" || !errors.Is(err, tree.ErrDamaged) || strings.Count(log, hour0) != 2 {
		t.Errorf("got %q, %q, %v", out, log, err)
	}
}

var errDisk = errors.New("the disk is on fire")

type unreadable struct{ target.File }

func (unreadable) ReadAt([]byte, int64) (int, error) { return 0, errDisk }

func TestAFailureToReadIsNotTakenForCorruption(t *testing.T) {
	for _, e := range encodings {
		from := treeOf(t).Write(e.Format, e.compression, "t", avrotest.NumberedSchema, avrotest.Numbered("p", "u", 0, 0))
		spy := from.Spy()
		spy.Hook = func(ctx context.Context, path target.Path) (target.File, error) {
			file, err := spy.Target.Open(ctx, path)
			if !strings.HasPrefix(path.Name, hour0) {
				return file, err
			}
			return unreadable{file}, err
		}
		if _, _, err := run(t, from, Options{}); !errors.Is(err, errDisk) || errors.Is(err, tree.ErrDamaged) || !strings.Contains(err.Error(), hour0) {
			t.Errorf("%s gives %v", e.Extension(), err)
		}
	}
}

func TestAColumnThatArrivesAfterTheHeaderIsNotDroppedInSilence(t *testing.T) {
	from := treeOf(t, hour0+".json", `{"a":1}`)
	spy := from.Spy()
	spy.Hook = func(ctx context.Context, path target.Path) (target.File, error) {
		file, err := spy.Target.Open(ctx, path)
		if err != nil {
			return nil, err
		}
		from.Put("next", `{"a":1}{"b":2}`)
		return file, errors.Join(err, os.Rename(filepath.Join(from.Root, "next"), filepath.Join(from.Root, path.Name)))
	}
	if _, _, err := run(t, from, Options{}); err == nil || !strings.Contains(err.Error(), `"b"`) {
		t.Errorf("got %v", err)
	}
}

func TestReadsOverlap(t *testing.T) {
	const files = 8
	from := treeOf(t)
	for hour := range files {
		from.Put(fmt.Sprintf("p/u/t/19700101_%02d00.json", hour), "{}")
	}
	var waiting sync.WaitGroup
	waiting.Add(files)
	spy := from.Spy()
	spy.Hook = func(ctx context.Context, path target.Path) (target.File, error) {
		if !strings.Contains(path.Name, "schema-") {
			waiting.Done()
			waiting.Wait() // reads that took turns would never get past this
		}
		return spy.Target.Open(ctx, path)
	}
	expect(t, from, Options{As: "json"}, strings.Repeat("{}\n", files))
}

func TestATreeOnS3IsReadAcrossItsBuckets(t *testing.T) {
	server := testserver.StartMinIO(t)
	server.Put(t, "main", "out/p/b/t/19700101_0000.csv", []byte("value.time\n3.0\n2.0\n"))
	server.Put(t, "other", "out/p/a/t/19700101_0000.json", []byte(`{"value":{"time":4.0}}`))
	store, err := target.S3(target.S3Options{Endpoint: server.Endpoint, AccessKey: server.AccessKey, SecretKey: server.SecretKey})
	if err != nil {
		t.Fatal(err)
	}
	from := treeOf(t)
	from.Target, from.Buckets = target.OnStore(store, target.StoreOptions{Bucket: "main", Root: "out"}), []string{"other", "main"}
	expect(t, from, Options{Fields: []string{"value"}}, "value.time\n4.0\n2.0\n3.0\n")
}

type writerFunc func([]byte)

func (w writerFunc) Write(p []byte) (int, error) {
	w(p)
	return len(p), nil
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // for what pools keep, and what the workers allocated during the first
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestATreeOfTenThousandFiles(t *testing.T) {
	const users, hours, rowsPerFile = 20, 500, 4
	from, filler := treeOf(t), strings.Repeat("x", 2000)
	for i := range users * hours {
		at := time.Unix(treetest.March1, 0).UTC().Add(time.Duration(i%hours) * time.Hour)
		from.Put(fmt.Sprintf("p/u%d/t/%s00.csv", i/hours, at.Format("20060102_15")),
			"value.time,value.text\n"+strings.Repeat(fmt.Sprintf("%d.5,%s\n", at.Unix(), filler), rowsPerFile))
	}

	t.Run("opens only what the range can touch", func(t *testing.T) {
		for selection, want := range map[*tree.Selection]int{
			{Day: "2024-03-05"}: users * 24,
			{Users: []string{"u1"}, From: "2024-03-02T10:00", To: "2024-03-02T13:00"}:                          3,
			{Projects: []string{"p"}, Users: []string{"u1"}, From: "2024-03-02T10:59", To: "2024-03-02T13:01"}: 4,
			{Day: "2024-02-29"}: 0,
		} {
			var opened sync.Map
			var count atomic.Int64
			spy := from.Spy()
			spy.Hook = func(ctx context.Context, path target.Path) (target.File, error) {
				if _, again := opened.LoadOrStore(path, true); !again && strings.HasSuffix(path.Name, ".csv") {
					count.Add(1)
				}
				return spy.Target.Open(ctx, path)
			}
			_, _, err := run(t, from, Options{Selection: *selection})
			from.Target = spy.Target
			if err != nil || int(count.Load()) != want {
				t.Errorf("%+v opens %d files instead of %d: %v", selection, count.Load(), want, err)
			}
		}
	})

	t.Run("streams", func(t *testing.T) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(2))
		e, err := New(Options{Selection: tree.Selection{Topics: []string{"t"}}, As: "csv"})
		if err != nil {
			t.Fatal(err)
		}
		var writes, size, lines, memory int
		before := liveBytes()
		err = e.Write(t.Context(), from.Tree, writerFunc(func(p []byte) {
			size, lines = size+len(p), lines+bytes.Count(p, []byte{'\n'})
			writes++
			if writes%100 == 1 {
				memory = max(memory, liveBytes()-before)
			}
		}), slog.Default())
		if err != nil || lines != 1+users*hours*rowsPerFile || memory > size/4 {
			t.Errorf("%d lines of %d bytes, with %d in memory: %v", lines, size, memory, err)
		}
	})
}
