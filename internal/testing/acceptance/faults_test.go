//go:build unix

package acceptance

import (
	"io/fs"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/testing/testserver"
)

// readBeside reads the output over and over until the process ends, as a researcher's script might.
func (s *site) readBeside(p *process) {
	s.t.Helper()
	await(s.t, "the program to end", func() bool {
		s.count()
		return p.hasEnded()
	})
}

// interruptedAt gives a site where a process that appends to outputs is held at a step, and has been sent a signal.
func interruptedAt(t *testing.T, at step, signal syscall.Signal) (*site, *process, *gate) {
	s := newSite(t, onS3, onS3).withRedis()
	s.set("worker.cacheOffsetsSize", 20)
	s.add("light", 1, 10)
	s.run(0)
	s.add("light", 4, 10)
	gate := holdAt(t, s.proxy("target"), at)
	p := s.start()
	gate.await(1)
	p.signal(signal)
	return s, p, gate
}

func TestAKillAtAnyStepOfACommitIsRecoveredFrom(t *testing.T) {
	t.Parallel()
	for name, at := range commitSteps {
		t.Run(name, func(t *testing.T) {
			s, p, gate := interruptedAt(t, at, syscall.SIGKILL)
			p.assertKilled()
			gate.open()
			if left := s.redis.PTTL(t.Context(), leaseKey("light")).Val(); left <= 0 || left > time.Minute {
				t.Errorf("the dead process's lease runs out in %v", left)
			}
			s.deleteInRedis(leaseKey("light"))
			s.readBeside(s.start())
			s.assertExactlyOnce()
		})
	}
}

func TestAPausedProcessCannotUndoItsSuccessorsWork(t *testing.T) {
	t.Parallel()
	for name, at := range commitSteps {
		t.Run(name, func(t *testing.T) {
			s, paused, gate := interruptedAt(t, at, syscall.SIGSTOP)
			gate.letOthersThrough()
			s.deleteInRedis(leaseKey("light"))
			s.add("light", 2, 10)
			s.run(0)
			equal(t, "rows written by the successor", s.count(), len(s.topicOf))

			gate.open() // its requests arrive late
			paused.signal(syscall.SIGCONT)
			s.readBeside(paused)
			if paused.exitCode() != 0 {
				paused.assertExit(1).assertSays("lease in Redis was lost")
				equal(t, "rows", s.count(), len(s.topicOf))
				s.run(0) // an upload that it gave up may have landed after it cleared up
			}
			s.assertExactlyOnce()
		})
	}
}

func TestKillsAtRandomMomentsLoseNoRowOnDisk(t *testing.T) {
	s := newSite(t, onS3, onDisk)
	s.users = 5
	s.set("worker.cacheOffsetsSize", 1)
	random := rand.New(rand.NewPCG(1, 2))
	// A kill between two commits proves little. One inside a commit leaves its staging behind.
	kills, insideACommit := 0, 0
	for kills < 10 || insideACommit < 3 {
		if kills == 100 {
			t.Fatalf("only %d of %d kills landed inside a commit", insideACommit, kills)
		}
		earlier := s.stagings()
		s.add("light", 8, 20)
		p := s.serve()
		p.awaitLog("converted a file")
		time.Sleep(time.Duration(random.IntN(10_000)) * time.Microsecond)
		p.signal(syscall.SIGKILL)
		p.assertKilled()
		s.count()
		kills++
		if slices.ContainsFunc(s.stagings(), func(name string) bool { return !slices.Contains(earlier, name) }) {
			insideACommit++
		}
	}
	t.Logf("%d of %d kills landed inside a commit", insideACommit, kills)
	s.readBeside(s.start())
	s.assertExactlyOnce()
}

func TestARedisThatRestartsEmptyStopsTheWorkAndRepeatsNothing(t *testing.T) {
	s := newSite(t, onS3, onS3).withRedis()
	s.add("light", 2, 10)
	s.run(0)
	s.add("light", 2, 10)
	gate := holdAt(t, s.proxy("target"), readOutput)
	service := s.serve()
	gate.await(1)
	s.redisServer.Restart(t)
	equal(t, "the failure", service.awaitLog("a topic failed")["error"], "the topic's lease in Redis was lost")
	gate.open()
	s.awaitAllRows()
	service.stop()
	equal(t, "offsets", s.redisValue(offsetsKey("light")), offsetsJSON("light", 0, 39))
	s.assertExactlyOnce()
}

func TestBriefFaultsOfTheNetworkCostNoRow(t *testing.T) {
	t.Parallel()
	faults := []testserver.Fault{testserver.Unavailable, testserver.CutBody, testserver.LoseReply, testserver.Stall, testserver.StallBody}
	for name, store := range map[string]storage{"s3": onS3, "azure": onAzure} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, store, store)
			s.set("worker.cacheOffsetsSize", 30)
			s.add("light", 1, 10)
			s.run(0)
			s.add("light", 6, 10)
			for _, side := range []string{"source", "target"} {
				s.set(side+"."+name+".readTimeout", 1)
				if name == "azure" {
					s.set(side+".azure.responseTimeout", 1)
				}
				// Every other request for a key fails, in each way in turn, so that a retry always helps.
				var counting sync.Mutex
				requests, failed := map[string]int{}, 0
				s.proxy(side).SetFault(func(r testserver.Request) testserver.Fault {
					counting.Lock()
					defer counting.Unlock()
					requests[r.Kind+r.Key]++
					if requests[r.Kind+r.Key]%2 == 0 {
						return testserver.NoFault
					}
					failed++
					return faults[failed%len(faults)]
				})
			}
			p := s.start()
			s.readBeside(p)
			p.assertExit(0)
			s.assertExactlyOnce()
		})
	}
}

// asRoot gives a command that needs privilege. CI may run as a user who has sudo.
func asRoot(args ...string) *exec.Cmd {
	if os.Geteuid() != 0 && testserver.InCI() {
		args = append([]string{"sudo", "--non-interactive"}, args...)
	}
	return exec.Command(args[0], args[1:]...)
}

func TestAFullDiskCostsNoRow(t *testing.T) {
	s := newSite(t, onS3, onDisk)
	s.set("compression.type", "none")
	disk := filepath.Join(s.folder, "output")
	must(t, os.Mkdir(disk, 0o755))
	if said, err := asRoot("mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", disk).CombinedOutput(); err != nil {
		testserver.CannotRun(t, "cannot mount a small disk: %v: %s", err, said)
	}
	t.Cleanup(func() { must(t, asRoot("umount", disk).Run()) })
	s.set("worker.cacheOffsetsSize", 1000)
	s.add("light", 6, 1000)

	s.run(1).assertSays("no space left on device")
	if rows := s.count(); rows == 0 || rows%1000 != 0 {
		t.Errorf("%d rows are not those of some whole batches", rows)
	}
	s.assertNoStaging()
	must(t, asRoot("mount", "-o", "remount,size=2m", disk).Run())
	s.run(0)
	s.assertExactlyOnce()
}

// A limit on the size of files fails writes as a full disk does, and needs no privilege.
func TestAWriteThatFailsHalfwayCostsNoRow(t *testing.T) {
	t.Parallel()
	for name, target := range map[string]storage{"the output": onDisk, "a temporary file": onS3} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, onS3, target)
			s.users = 1
			s.set("compression.type", "none")
			s.add("light", 1, 10)
			s.run(0)
			s.add("light", 1, 30_000)
			p := s.prepare()
			p.command.Path, p.command.Args = "/bin/sh", append([]string{"sh", "-c", `ulimit -f 100 && exec "$@"`, "sh"}, p.command.Args...)
			p.start().assertExit(1).assertSays("file too large")
			equal(t, "rows", s.count(), 10)
			s.assertNoStaging()
			s.run(0)
			s.assertExactlyOnce()
		})
	}
}

func TestAReadOnlyFolderFailsTheRunAndCanBeVerified(t *testing.T) {
	s := newSite(t, onS3, onDisk)
	s.add("light", 2, 10)
	s.run(0)
	setFolders := func(mode fs.FileMode) {
		must(t, filepath.WalkDir(filepath.Join(s.folder, "output"), func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				err = os.Chmod(name, mode)
			}
			return err
		}))
	}
	unprivileged := func(args ...string) *process {
		p := s.prepare(args...)
		if os.Geteuid() == 0 {
			p.command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		}
		return p.start()
	}
	setFolders(0o555)
	unprivileged("verify").assertExit(0)
	unprivileged("status").assertExit(0)
	s.add("light", 1, 10)
	unprivileged().assertExit(1).assertSays("permission denied", "output/")
	equal(t, "rows", s.count(), 20)
	setFolders(0o755)
	s.run(0)
	s.assertExactlyOnce()
}

func TestAReadOnlyContainerFailsTheRunAndCanBeVerified(t *testing.T) {
	s := newSite(t, onDisk, onAzure)
	allow := func(permissions string) {
		s.set("target.azure", map[string]any{"endpoint": s.target.endpoint, "container": s.target.bucket, "sasToken": sharedAzurite(t).SASToken(t, permissions)})
	}
	s.add("light", 2, 10)
	s.run(0)
	allow("rl")
	s.run(0, "verify")
	files := s.add("light", 1, 10)
	s.run(1, "--cleaner").assertSays("access denied")
	equal(t, "rows", s.count(), 20)
	equal(t, "source files", slices.Index(s.source.list("topics"), files[0].name), 2)
	allow("rwdlc")
	s.run(0)
	s.assertExactlyOnce()
}
