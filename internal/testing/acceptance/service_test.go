//go:build unix

package acceptance

import (
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/testserver"
)

// beganLongAgo spares a service's cleaner the wait for a tree that began empty.
func (s *site) beganLongAgo() *site {
	s.target.put("output/.restructure/.tree.json", []byte(`{"format":3,"wasEmpty":true,"began":"2020-01-01T00:00:00Z"}`), longAgo)
	return s
}

func TestTheServiceCanBeWatched(t *testing.T) {
	s := newSite(t, onS3, onS3).withRedis().beganLongAgo()
	s.set("worker.minimumFileAge", 600)
	s.add("light", 3, 10)
	cut := s.next("steps", 0, 10)
	s.topicOf = s.topicOf[:cut.first+5] // the second block is lost
	s.source.put(cut.name, cut.content[:len(cut.content)-30], longAgo)
	s.source.put("topics/steps/partition=0/steps+0+0000000010.avro", nil, time.Now().Add(-100*time.Second))
	source := s.proxy("source")
	started := time.Now()
	service := s.start("--service", "--cleaner", "--listen", "127.0.0.1:0")
	await(t, "the cleaner", func() bool { return service.metric(`last_success_timestamp_seconds{task="clean"}`) > 0 })

	equal(t, "health", service.status("/healthz"), http.StatusOK)
	equal(t, "readiness", service.status("/readyz"), http.StatusOK)
	for series, want := range map[string]int{
		`records_total{topic="light"}`:                          30,
		`records_total{topic="steps"}`:                          5,
		`files_converted_total{topic="light"}`:                  3,
		`files_damaged_total{topic="light"}`:                    0,
		`files_damaged_total{topic="steps"}`:                    1,
		`files_deleted_total{topic="light"}`:                    2,
		`files_deleted_total{topic="steps"}`:                    0,
		`errors_total{task="restructure",topic=""}`:             0,
		`oldest_waiting_file_age_seconds{topic="light"}`:        0,
		`storage_requests_total{method="DELETE",side="source"}`: source.Counts()["DELETE"],
	} {
		equal(t, series, service.metric(series), float64(want))
	}
	if age := service.metric(`oldest_waiting_file_age_seconds{topic="steps"}`); math.IsNaN(age) || age < 100 || age > 600 {
		t.Errorf("a file of 100 s ago has waited %v s", age)
	}
	if at := int64(service.metric(`last_success_timestamp_seconds{task="restructure"}`)); at < started.Unix() || at > time.Now().Unix() {
		t.Errorf("the last success was at %d", at)
	}
	const lastRecords = `last_records_timestamp_seconds{topic="light"}`
	gotRecords := service.metric(lastRecords)
	if at := int64(gotRecords); at < started.Unix() || at > time.Now().Unix() {
		t.Errorf("the last records came at %d", at)
	}
	service.stop()

	// Another process knows from its first pass on what there is to watch, although it converts nothing.
	service = s.serve()
	await(t, "a pass", func() bool { return service.metric(`last_success_timestamp_seconds{task="restructure"}`) > 0 })
	equal(t, lastRecords, service.metric(lastRecords), gotRecords)
	equal(t, "damaged files", service.metric(`files_damaged_total{topic="light"}`), 0)
	equal(t, "errors", service.metric(`errors_total{task="restructure",topic="light"}`), 0)
	service.stop()

	s.run(3, "verify").assertSays(cut.name + ": damaged")
	s.source.remove(cut.name)
	s.assertExactlyOnce()
}

func TestTheServiceMendsTheTreeAndCountsItsFaults(t *testing.T) {
	s := newSite(t, onS3, onS3).beganLongAgo()
	s.set("cleaner.interval", 1)
	files := s.add("light", 3, 10)
	s.run(0)
	s.target.put(s.outputs()[0], []byte("not gzip"), time.Now())
	service := s.serve("--cleaner")
	await(t, "the cleaner", func() bool { return service.metric(`files_deleted_total{topic="light"}`) == 2 })
	equal(t, "two files that lacked rows and one corrupt output", service.metric(`tree_faults_total{topic="light"}`), 3)
	service.stop()
	s.assertSources(files[2])
	s.assertExactlyOnce()
}

func TestEachTaskKeepsItsOwnInterval(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		often, seldom    string
		service, cleaner int
	}{{"restructure", "clean", 1, 3600}, {"clean", "restructure", 3600, 1}} {
		t.Run(c.often, func(t *testing.T) {
			s := newSite(t, onS3, onS3)
			s.set("cleaner.interval", c.cleaner)
			s.add("light", 2, 10)
			started := time.Now()
			service := s.start("--service", "--cleaner", "--interval", fmt.Sprint(c.service))
			service.awaitPasses(c.often, 4)
			service.stop()
			if passes, seconds := len(service.passes(c.often)), int(time.Since(started).Seconds()); passes > seconds+1 {
				t.Errorf("%d passes in %d s", passes, seconds)
			}
			equal(t, "passes of "+c.seldom, len(service.passes(c.seldom)), 1)
			s.assertExactlyOnce()
		})
	}
}

func TestAFailingTopicStopsNoOtherAndSentryLearnsNoParticipant(t *testing.T) {
	s := newSite(t, onS3, onDisk)
	var events capture
	sentry := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(&events, r.Body) }))
	defer sentry.Close()
	s.env = []string{"SENTRY_DSN=http://key@" + sentry.Listener.Addr().String() + "/1", "SENTRY_LOG_LEVEL=DEBUG"}
	const obstacle = "output/study/participant0/blocked" // a file where a folder must go
	s.target.put(obstacle, nil, longAgo)
	s.add("blocked", 1, 7)
	service := s.serve()
	for round := 1; round <= 2; round++ {
		s.add("light", 1, 10)
		await(t, "the sound topic", func() bool { return service.metric(`records_total{topic="light"}`) == float64(10*round) })
	}
	equal(t, "failures are counted", service.metric(`errors_total{task="restructure",topic="blocked"}`) >= 1, true)
	equal(t, "the last success", service.metric(`last_success_timestamp_seconds{task="restructure"}`), 0)
	equal(t, "the log names the path", strings.Contains(service.awaitLog("a topic failed")["error"].(string), obstacle), true)

	s.target.remove(obstacle)
	s.awaitAllRows()
	service.stop()
	if sent := events.String(); !strings.Contains(sent, "a topic failed") || !strings.Contains(sent, `"topic":"blocked"`) || strings.Contains(sent, participant) {
		t.Errorf("Sentry got %s", sent)
	}
	s.assertExactlyOnce()
}

// Each commit takes longer than a turn, so a turn converts one file on a machine of any speed.
func TestHugeTopicsStarveNoOther(t *testing.T) {
	s := newSite(t, onDisk, onS3)
	s.users = 1
	s.set("worker.cacheOffsetsSize", 1)
	const topics, files = 5, 20 // more topics than are worked on at once
	for topic := range topics {
		s.add(fmt.Sprint("huge", topic), files, 1)
	}
	var committing atomic.Bool
	smallIsThere := make(chan struct{})
	s.proxy("target").SetFault(func(r testserver.Request) testserver.Fault {
		if writeManifest.matches(r) {
			committing.Store(true)
			select {
			case <-smallIsThere:
				time.Sleep(pollInterval)
			case <-t.Context().Done():
			}
		}
		return testserver.NoFault
	})
	service := s.serve()
	await(t, "the first turn", committing.Load)
	s.add("small", 1, 10)
	close(smallIsThere)

	turns := map[any]int{} // by topic, up to the first of the small one
	await(t, "the small topic", func() bool {
		clear(turns)
		for _, entry := range service.logged("converted a file") {
			if entry["topic"] == "small" {
				return true
			}
			turns[entry["topic"]]++
		}
		return false
	})
	for topic := range topics {
		// One in the pass that was under way, and perhaps one in the pass that found the small topic.
		if had := turns[fmt.Sprint("huge", topic)]; had < 1 || had > 2 {
			t.Errorf("huge topic %d had %d turns before the small one", topic, had)
		}
	}
	service.stop()
	s.proxies[0].SetFault(nil)
	s.set("worker.cacheOffsetsSize", files)
	s.run(0)
	s.assertExactlyOnce()
}

func TestAnOutageIsWaitedOut(t *testing.T) {
	t.Parallel()
	for _, part := range []string{"source", "target", "redis"} {
		for _, when := range []string{"at the start", "later"} {
			t.Run(part+" "+when, func(t *testing.T) {
				s := newSite(t, onS3, onS3).withRedis()
				s.add("light", 1, 10)
				begin, end := s.redisServer.Stop, func() { s.redisServer.Restart(t) }
				if part != "redis" {
					proxy := s.proxy(part)
					begin = func() { proxy.SetFault(func(testserver.Request) testserver.Fault { return testserver.Unavailable }) }
					end = func() { proxy.SetFault(nil) }
				}
				ready := http.StatusOK
				if when == "at the start" {
					begin()
					ready = http.StatusServiceUnavailable
				}
				service := s.serve()
				if when == "later" {
					service.awaitPasses("restructure", 1)
					begin()
				}
				s.add("light", 1, 10)
				await(t, "an error", func() bool {
					return service.metric(`errors_total{task="restructure",topic=""}`) > 0 || service.metric(`errors_total{task="restructure",topic="light"}`) > 0
				})
				equal(t, "health", service.status("/healthz"), http.StatusOK)
				equal(t, "readiness", service.status("/readyz"), ready)
				end()
				s.awaitAllRows()
				equal(t, "readiness afterwards", service.status("/readyz"), http.StatusOK)
				service.awaitPasses("restructure", 1)
				service.stop()
				s.assertExactlyOnce()
			})
		}
	}
}

func TestTheServiceIsReadyBeforeItsInputExists(t *testing.T) {
	s := newSite(t, onS3, onS3)
	sharedMinIO(t).MakeBucket(t, s.source.bucket)
	service := s.serve()
	service.awaitLog("waiting for an input")
	equal(t, "readiness", service.status("/readyz"), http.StatusOK)
	s.add("light", 1, 10)
	s.awaitAllRows()
	service.signal(syscall.SIGINT)
	service.assertExit(0)
	s.assertExactlyOnce()
}

func TestASignalEndsTheServiceWhileAServerStalls(t *testing.T) {
	t.Parallel()
	stopAt := func(side string, at step, signal syscall.Signal) func(*testing.T) {
		return func(t *testing.T) {
			s := newSite(t, onS3, onS3).withRedis()
			s.add("light", 1, 10)
			s.run(0)
			s.add("light", 2, 10)
			proxy := s.proxy(side)
			gate := holdAt(t, proxy, at)
			service := s.serve()
			gate.await(1)
			proxy.SetFault(func(testserver.Request) testserver.Fault { return testserver.Stall }) // clearing up stalls too
			service.stopBy(signal)
			s.assertReleased()
			proxy.SetFault(nil)
			gate.open()
			s.run(0)
			s.assertExactlyOnce()
		}
	}
	t.Run("reading a source", stopAt("source", readSource, syscall.SIGINT))
	for name, at := range commitSteps {
		t.Run(name, stopAt("target", at, syscall.SIGTERM))
	}
}

func TestASignalEndsTheServiceWhileTheNameNodeIsSilent(t *testing.T) {
	s := newSite(t, onHDFS, onDisk)
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	s.add("light", 1, 10)
	s.flags[1] = silent.Addr().String()
	service := s.serve()
	must(t, silent.(*net.TCPListener).SetDeadline(time.Now().Add(patience)))
	connection, err := silent.Accept()
	must(t, err)
	service.stop()
	must(t, errors.Join(connection.Close(), silent.Close()))
	s.flags[1] = s.source.endpoint
	s.run(0)
	s.assertExactlyOnce()
}

func TestASecondSignalEndsTheServiceAtOnce(t *testing.T) {
	s := newSite(t, onS3, onS3)
	s.add("light", 2, 10)
	gate := holdAt(t, s.proxy("target"), writeOutput)
	service := s.serve()
	gate.await(1)
	service.signal(syscall.SIGTERM)
	await(t, "the first signal", func() bool { return service.status("/readyz") == http.StatusServiceUnavailable })
	service.signal(syscall.SIGTERM)
	equal(t, "it wound down", len(service.assertExit(1).logged("the service has stopped")), 0)
	gate.open()
	s.run(0)
	s.assertExactlyOnce()
}

func TestStatusAndBackfillWorkBesideTheService(t *testing.T) {
	s := newSite(t, onS3, onS3).withRedis()
	s.set("worker.cacheOffsetsSize", 20)
	s.add("light", 10, 10)
	gate := holdAt(t, s.proxy("source"), readSource)
	service := s.serve()
	gate.await(10)
	gate.letOthersThrough()
	owner := s.redisValue(leaseKey("light"))
	equal(t, "the lease names the process", strings.Contains(owner, fmt.Sprintf(":%d:", service.command.Process.Pid)), true)
	s.run(0, "status", "--json").assertSays(`"done":0,"waiting":10,`, `"leaseOwner":"`+owner+`"`)

	backfill := s.start("backfill", "--from", "2023-11-14", "--to", "2023-11-15", "--rate", "50")
	backfill.awaitLog("waiting for a topic")
	gate.open()
	backfill.assertExit(0)
	// Now a backfill may get to files before the service does.
	s.add("light", 10, 10)
	s.run(0, "backfill", "--from", "2023-11-14T23:00:00Z", "--rate", "50")
	await(t, "the service", func() bool { return service.metric(`files_converted_total{topic="light"}`) == 20 })
	service.stop()
	s.run(0, "status", "--json").assertSays(`"done":20,"waiting":0,`)
	s.assertExactlyOnce()
}
