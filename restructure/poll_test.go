package restructure_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/cleaner"
	"github.com/radaroutputrestructure/radar-output-restructure/format/compress"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/jobtest"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

func TestAThousandPollsLeakNothing(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("descriptors are counted in /proc")
	}
	s := jobtest.New(t)
	descriptors := func() int {
		open, err := os.ReadDir("/proc/self/fd")
		s.Must(err)
		return len(open)
	}
	s.PollInterval, s.Compression, s.Deduplication.Enable = time.Hour, compress.Zstd(), true
	s.Log = slog.New(slog.DiscardHandler)
	// Beside the sound topic, one fails in every poll.
	s.Put(jobtest.Name("blocked", 0), jobtest.Numbered(1))
	s.PutOutput("trial/ann/blocked", "not a folder")
	defer debug.SetGCPercent(debug.SetGCPercent(-1)) // a finalizer would close what was leaked
	job, before := s.Job(), descriptors()
	var want []int

	// A bubble fails if any of its goroutines outlives it.
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC))) // its clock starts before the files were made
		ctx, stop := context.WithCancel(t.Context())
		polls := 0
		restructure.Poll(ctx,
			restructure.Task{Interval: time.Hour, Run: func(ctx context.Context) error {
				polls++
				if polls%20 == 0 {
					s.Steps(polls, polls)
					want = append(want, polls)
				}
				if polls == 1000 {
					defer stop()
				}
				return job.Run(ctx)
			}},
			restructure.Task{Interval: 50 * time.Hour, Run: func(ctx context.Context) error {
				return cleaner.Clean(ctx, job, cleaner.Options{Age: time.Hour, TrustsNewTree: true, Log: s.Log})
			}})
	})

	s.Holds(hourCSV+".zst", want...)
	if after := descriptors(); after > before || s.Count(restructure.TopicFailed) < 1000 {
		t.Errorf("%d descriptors became %d, in %d failures", before, after, s.Count(restructure.TopicFailed))
	}
	stagings, _ := filepath.Glob(filepath.Join(s.Out, ".restructure/*/*/*"))
	if temporary := s.Files(s.TempDir); len(temporary)+len(stagings) > 0 || len(s.Files(s.In)) > 5 {
		t.Errorf("left are %q, %q and %d sources", temporary, stagings, len(s.Files(s.In)))
	}
}

func TestHugeTopicsDoNotStarveASmallOne(t *testing.T) {
	const hugeTopics, filesEach = 5, 4 // more topics than are worked on at once
	s := jobtest.New(t)
	s.PollInterval, s.BatchRecords = time.Nanosecond, 1
	for n := range hugeTopics * filesEach {
		s.Put(jobtest.Name(fmt.Sprint("huge", n%hugeTopics), n), jobtest.Numbered(n))
	}
	s.Steps(0, 1)
	var counting sync.Mutex
	read := map[string]int{}
	s.Observe = func(event restructure.Event) {
		if event.Kind == restructure.FileRead {
			counting.Lock()
			defer counting.Unlock()
			read[event.Topic]++
		}
	}
	job := s.Job()
	for pass := 1; pass <= filesEach; pass++ {
		if err := job.Run(t.Context()); errors.Is(err, restructure.ErrUnfinished) != (pass < filesEach) {
			t.Fatalf("pass %d: %v", pass, err)
		}
		for n := range hugeTopics {
			if read[fmt.Sprint("huge", n)] != pass || read["steps"] != 1 {
				t.Fatalf("after pass %d, read are %v", pass, read)
			}
		}
	}
	s.Holds("trial/ann/huge0/20230615_1200.csv", 0, 5, 10, 15)
}

func TestEachTaskKeepsItsOwnIntervalAndOneThatIsUnfinishedStarvesNone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), 29*time.Minute)
		defer stop()
		began := time.Now()
		var starts []string
		task := func(name string, interval time.Duration, results ...error) restructure.Task {
			return restructure.Task{Interval: interval, Run: func(context.Context) (err error) {
				starts = append(starts, fmt.Sprint(name, " ", time.Since(began).Minutes()))
				time.Sleep(time.Minute)
				if len(results) > 0 {
					err, results = results[0], results[1:]
				}
				return err
			}}
		}
		restructure.Poll(ctx, task("convert", 10*time.Minute, restructure.ErrUnfinished, errors.New("an outage")), task("clean", 25*time.Minute))
		if want := []string{"convert 0", "clean 1", "convert 2", "convert 12", "convert 22", "clean 26"}; !slices.Equal(starts, want) {
			t.Errorf("got %q", starts)
		}
	})
}

func TestFilesBehindAnothersLockCountAsWaiting(t *testing.T) {
	s := jobtest.New(t)
	s.Steps(0, 1)
	unlock, err := s.Target.Lock("steps", "another")
	s.Must(err)
	defer unlock()
	var age time.Duration
	options := s.Options
	options.Observe = func(event restructure.Event) {
		if event.Kind == restructure.OldestWaiting {
			age = event.Duration
		}
	}
	job, err := restructure.New(options)
	s.Must(err)
	s.Must(job.Run(t.Context()))
	if age < 24*time.Hour {
		t.Errorf("a file of a month old has waited for %v", age)
	}
}

// costlySource is listed in full only now and then. Its few files fit one page, so no tail is asked for.
type costlySource struct {
	source.Source
	source.TailLister
}

func TestAServiceWhoseStateIsGoneStopsUntilItIsBack(t *testing.T) {
	for _, pause := range []time.Duration{time.Minute, time.Hour} {
		s := jobtest.New(t)
		s.PollInterval, s.Index.FullInterval = time.Minute, time.Hour
		s.Source = costlySource{Source: s.Source}
		s.Steps(0, 1)
		state, away := filepath.Join(s.Out, ".restructure"), filepath.Join(t.TempDir(), "away")

		synctest.Test(t, func(t *testing.T) {
			time.Sleep(time.Until(time.Date(2200, 1, 1, 0, 0, 0, 0, time.UTC))) // its clock starts before the files were made
			job := s.Job()
			s.Must(job.Run(t.Context()))
			s.Must(os.Rename(state, away))
			s.Steps(1, 2)
			time.Sleep(pause)
			if job.Run(t.Context()) == nil {
				t.Errorf("after %v, it went on", pause)
			}
			s.Holds(hourCSV, 1)
			s.Must(os.Rename(away, state))
			s.Must(job.Run(t.Context()))
		})
		s.Holds(hourCSV, 1, 2)
	}
}
