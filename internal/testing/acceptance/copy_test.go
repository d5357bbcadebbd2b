//go:build unix

package acceptance

import (
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"
)

// withOldTree gives a site whose runs have so far written CSV to the folder "old", and whose settings are now those of a copy.
func withOldTree(s *site) *site {
	s.set("worker.cacheOffsetsSize", 5)
	s.add("light", 2, 10)
	s.run(0, "-o", "old")
	s.set("format.type", "json")
	return s
}

func (s *site) runInOldTree(code int) *process { return s.run(code, "-f", "csv", "-o", "old") }

func TestACopyTakesOverTheRedisOfItsParent(t *testing.T) {
	s := withOldTree(newSite(t, onS3, onS3).withRedis())
	s.run(0, "copy", "old")
	s.add("light", 1, 2)
	s.runInOldTree(0)
	equal(t, "files that are copied again", s.run(0, "copy", "old").sum("summary", "files"), 2)
	s.add("light", 1, 10)
	equal(t, "files that the copy's first run reads", s.run(0).sum("summary", "files"), 1)
	s.runInOldTree(1).assertSays("belong to the tree")
	s.assertExactlyOnce()
}

func TestAKillAtAnyStepOfACopyIsRecoveredFrom(t *testing.T) {
	t.Parallel()
	for name, at := range commitSteps {
		t.Run(name, func(t *testing.T) {
			s := withOldTree(newSite(t, onDisk, onS3))
			s.run(0, "copy", "old")
			s.add("light", 2, 10)
			s.runInOldTree(0)
			gate := holdAt(t, s.proxy("target"), at)
			p := s.start("copy", "old")
			gate.await(1)
			p.signal(syscall.SIGKILL)
			p.assertKilled()
			gate.open()
			s.count()
			s.run(1).assertSays("copy that is not finished")
			s.run(0, "copy", "old")
			equal(t, "files that the copy's first run reads", s.run(0).sum("summary", "files"), 0)
			s.assertExactlyOnce()
		})
	}
}

func TestACopyThatIsKilledWhileItFollowsAnErasureFinishesThat(t *testing.T) {
	s := withOldTree(newSite(t, onDisk, onS3))
	s.run(0, "copy", "old")
	s.run(0, "erase", "--user", s.userOf(0), "--yes", "--sources=false", "-o", "old")
	gate := holdAt(t, s.proxy("target"), step{http.MethodPut, regexp.MustCompile(`\.page$`)})
	p := s.start("copy", "old")
	gate.await(1)
	p.signal(syscall.SIGKILL)
	p.assertKilled()
	gate.open()
	s.run(0, "copy", "old").assertSays("erased from the copy")
	for _, name := range s.target.list("output") {
		if strings.Contains(name+string(s.target.read(name)), s.userOf(0)) {
			t.Errorf("%s has the erased ID", name)
		}
	}
	equal(t, "rows", s.count(), len(s.topicOf)/2)
	s.run(0, "verify")
}

func TestKillsAfterEachBatchOfACopyOnDiskCostNoRow(t *testing.T) {
	s := newSite(t, onDisk, onDisk)
	s.users = 20
	s.add("light", 1, 400)
	withOldTree(s)
	for range 5 {
		written := len(s.outputs())
		p := s.start("copy", "old")
		await(t, "a commit", func() bool { return p.hasEnded() || len(s.outputs()) > written })
		p.signal(syscall.SIGKILL)
		p.exitCode()
		s.count()
	}
	s.run(0, "copy", "old")
	s.assertExactlyOnce()
}
