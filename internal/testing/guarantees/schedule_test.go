package guarantees

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
)

var (
	seeds     = flag.Int("seeds", 200, "how many schedules to simulate")
	firstSeed = flag.Int("first-seed", 0, "the seed of the first schedule")
)

// A failure prints what happened. To see it again: -run 'TestAnySchedule/seed=N$' -first-seed N.
func TestAnyScheduleWithoutLeasesLeavesEachRecordOnce(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+*seeds; seed++ {
		if !inSample(seed - *firstSeed) {
			continue
		}
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			cryptotest.SetGlobalRandom(t, uint64(seed)) // the IDs of commits order their calls
			synctest.Test(t, func(t *testing.T) {
				random := rand.New(rand.NewPCG(uint64(seed), 0))
				w := newWorld(t, setup{objects: random.IntN(3) > 0, deduplicate: random.IntN(3) == 0, redis: random.IntN(2) == 0})
				s := &schedule{world: w, Rand: random, asleep: map[any]int{}, ends: map[[2]int]int{}, relayout: random.IntN(4) == 0}
				s.restores, s.recreates = s.oneIn(3), s.oneIn(3)
				s.auditsMeanwhile, s.backfills = !s.restores, s.oneIn(2)
				defer func() {
					w.killAll()
					if t.Failed() {
						t.Logf("%v:\n%s", w.setup, strings.Join(s.history, "\n"))
					}
				}()
				s.simulate()
			})
		})
	}
}

// schedule decides, from a seed, who goes next and what goes wrong.
type schedule struct {
	*world
	*rand.Rand
	step      int
	processes []*process
	// asleep holds until which step a process, or a single call, is paused.
	asleep map[any]int
	// ends are those of the source files, by partition and start; produced is how far each partition is.
	ends     map[[2]int]int
	produced [2]int
	backups  [][]byte
	// What the operator may do: change the settings, restore the state, re-create the topic, and audit.
	relayout, restores, recreates, auditsMeanwhile bool
	stateBackup                                    files
	history                                        []string
	// backfills has workers replay now and then.
	backfills bool
	// harmed is nil unless outputs are damaged now and then. It has what first befell each.
	harmed map[string]string
	// eraseAt is the step at which an erasure starts, or 0.
	eraseAt int
	eraser  *process
	// onlyPauses lets no call fail.
	onlyPauses bool
}

const scheduleSteps = 400

func (s *schedule) note(format string, args ...any) {
	s.history = append(s.history, fmt.Sprintf(format, args...))
}

func (s *schedule) oneIn(n int) bool { return s.IntN(n) == 0 }

func (s *schedule) simulate() {
	if s.oneIn(2) {
		s.commitNothing(checkpointGap - 1 - s.IntN(6))
	}
	s.produce()
	for _, name := range []string{"cleaner", "a", "b", "c"}[:3+s.IntN(2)] {
		s.processes = append(s.processes, s.configure(name))
	}
	s.interleave()
	s.endErasure()
	p := s.processes[1]
	if p.dead.Load() {
		p = s.configure("last")
	}
	s.requireExactlyOnce(p.run(convert))
}

// interleave ends when no process has a call left.
func (s *schedule) interleave() {
	var last *process
	for ; s.step < scheduleSteps; s.step++ {
		s.meddle()
		s.operate()
		s.restart()
		s.restartEraser()
		calls := slices.DeleteFunc(s.calls(), func(c *call) bool { return max(s.asleep[c], s.asleep[c.process]) > s.step })
		// Mostly the same process goes on, or none would get far before it is overtaken.
		if same := slices.DeleteFunc(slices.Clone(calls), func(c *call) bool { return c.process != last }); len(same) > 0 && !s.oneIn(12) {
			calls = same
		}
		if len(calls) > 0 {
			c := calls[s.IntN(len(calls))]
			last = c.process
			s.decide(c)
		}
	}
	s.note("all wake up")
	for calls := s.calls(); len(calls) > 0; calls = s.calls() {
		s.give(calls[s.IntN(len(calls))], succeeds)
	}
}

func (s *schedule) configure(name string) *process {
	p := s.newProcess(name)
	p.batchRecords, p.gzip = 1+s.Int64N(12), s.relayout && s.oneIn(2)
	return p
}

// restart gives each process that is idle its next pass, with other settings if it was killed.
func (s *schedule) restart() {
	synctest.Wait()
	for i, p := range s.processes {
		if p.gated.Load() {
			continue
		}
		if p.err != nil {
			s.note("%s ended with %v", p.name, causes(p.err))
		}
		if p.dead.Load() {
			p = s.configure(p.name)
			s.processes[i] = p
		}
		p.start(s.nextTask(i))
	}
}

func (s *schedule) nextTask(process int) task {
	switch {
	case s.parent != nil:
		return copyParent
	case process == 0:
		return clean
	case s.backfills && s.oneIn(3):
		return backfill
	}
	return convert
}

func (s *schedule) decide(c *call) {
	changes := len(c.fates()) > 4 || strings.HasPrefix(c.name, "publish") || strings.HasPrefix(c.name, "stage")
	odds := map[bool]int{true: 12, false: 80}[changes]
	switch {
	case c.process.name == "network" && s.asleep[c] == 0:
		s.asleep[c] = s.step + s.IntN(scheduleSteps/2)
	case c.process.name == "network":
		s.give(c, succeeds)
	case s.oneIn(odds):
		s.note("%v is paused", c)
		s.asleep[[]any{c, c.process}[s.IntN(2)]] = s.step + s.IntN(scheduleSteps/2)
		if s.oneIn(4) && s.parent == nil {
			s.overtake()
		}
	case !s.onlyPauses && s.oneIn(odds): // a second throw of the die
		s.give(c, c.fates()[s.IntN(len(c.fates()))])
	default:
		s.give(c, succeeds)
	}
}

func (s *schedule) give(c *call, fate fate) {
	s.note("%v %s", c, fate)
	deleted := len(s.deleted)
	s.let(c, fate)
	if len(s.deleted) > deleted && s.harmed == nil {
		s.requireHeld(s.outputs(), s.deleted)
	}
}

// overtake has others commit until the numbers that anyone is about to use are pruned.
func (s *schedule) overtake() {
	if s.oneIn(2) {
		s.note("another worker converts")
		s.configure("other").run(convert)
	}
	s.note("others commit and prune")
	s.commitNothing(checkpointGap + 2)
}

// meddle is the sink, and a Redis that forgets.
func (s *schedule) meddle() {
	switch {
	case s.oneIn(40):
		s.produce()
	case s.oneIn(150):
		s.rewrite()
	case s.oneIn(30):
		s.backups = append(s.backups, s.offsets)
	case s.oneIn(80) && len(s.backups) > 0:
		s.note("Redis is rolled back")
		s.offsets = s.backups[s.IntN(len(s.backups))]
	}
}

func (s *schedule) write(partition, start, end int) {
	s.note("the sink writes %d to %d of partition %d", start, end-1, partition)
	s.ends[[2]int{partition, start}], s.produced[partition] = end, max(s.produced[partition], end)
	s.sink(partition, start, end)
}

func (s *schedule) produce() {
	partition := s.IntN(2)
	s.write(partition, s.produced[partition], s.produced[partition]+2+2*s.IntN(3))
}

// rewrite is a sink that starts again at an earlier offset, deleted or not, and cuts its files elsewhere.
func (s *schedule) rewrite() {
	names := slices.SortedFunc(maps.Keys(s.ends), func(a, b [2]int) int { return slices.Compare(a[:], b[:]) })
	name := names[s.IntN(len(names))]
	for partition, start, reach := name[0], name[1], s.ends[name]; start < reach; {
		end := start + 2 + 2*s.IntN(4)
		reach = max(reach, s.ends[[2]int{partition, start}])
		s.write(partition, start, end)
		start = end
	}
}
