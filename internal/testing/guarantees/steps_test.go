package guarantees

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

var recoveries = flag.Int("recoveries", 1, "how many faults in the recovery to try for each first fault")

// story is a task, and the world that it starts in.
type story struct {
	name    string
	prepare func(*world)
	task    task
}

var stories = []story{
	{"first run", func(w *world) {
		w.sink(0, 0, 4)
		w.sink(0, 4, 10)
	}, convert},
	{"checkpoint", func(w *world) {
		w.sink(0, 0, 4)
		w.newProcess("earlier").run(convert)
		w.commitNothing(checkpointGap - 3)
		w.sink(0, 0, 6) // longer than it was, so it is reconciled
		w.sink(0, 6, 10)
	}, convert},
	{"conflict", func(w *world) {
		w.sink(0, 0, 4)
		w.newProcess("earlier").run(convert)
		w.sink(0, 4, 10)
		w.dieAfterCommitting()
		// Another program adds a row to a file that the commit is about to replace.
		const name = "study/user0/steps/19700101_0000.csv"
		w.addToTree(files{name: {append(slices.Clone(w.tree()[name].data), "study,user0,phone,0.0,999\n"...), time.Now()}})
		w.want[999] = 1
	}, convert},
	{"cleaner", func(w *world) {
		w.sink(0, 0, 4)
		w.sink(0, 4, 8)
		w.sink(0, 8, 10)
		w.sink(0, 10, 12)
		w.newProcess("earlier").run(convert)
		w.remove("study/user0/steps/19700101_0100.csv") // so that the third file must stay
	}, clean},
	{"backfill", func(w *world) {
		w.sink(0, 0, 4)
		w.sink(0, 4, 10)
		w.newProcess("earlier").run(convert)
		w.remove("study/user0/steps/19700101_0000.csv")
	}, backfill},
	{"first copy", func(w *world) {
		w.sink(0, 0, 4)
		w.convertIntoParent()
	}, copyParent},
	{"later copy", func(w *world) {
		w.sink(0, 0, 4)
		w.convertIntoParent()
		w.newProcess("earlier").run(copyParent)
		w.follow()
		w.sink(0, 4, 6) // which outdates one file of the copy
		w.convertIntoParent()
	}, copyParent},
}

// fault is a fate for the call with that index.
type fault struct {
	step int
	fate fate
}

var noFault = fault{fate: succeeds}

// play does a task one call at a time, and gives the calls. What is in the network stays there.
func (p *process) play(task task, f fault) (played []*call) {
	w := p.world
	p.start(task)
	for calls := w.calls(); p.gated.Load(); calls = w.calls() {
		c, fate := calls[len(calls)-1], succeeds // "network" sorts first
		if f != noFault && len(played) == f.step {
			fate = f.fate
			w.t.Logf("%v %s", c, fate)
		}
		played = append(played, c)
		w.let(c, fate)
	}
	return played
}

// dieAfterCommitting leaves a manifest, of whose outputs none is in place.
func (w *world) dieAfterCommitting() {
	p := w.newProcess("earlier")
	p.start(convert)
	for staged := false; ; {
		c := w.calls()[0]
		staged = staged || c.name == "seal" || staging.MatchString(strings.TrimPrefix(c.name, "put "))
		if staged && strings.HasPrefix(c.name, "list") {
			w.killAll()
			return
		}
		w.let(c, succeeds)
	}
}

// restarted is the process itself, with all that it remembers, unless it has ended.
func (p *process) restarted(f fault) *process {
	if f.fate == killed || f.fate == stopped {
		return p.world.newProcess(p.name)
	}
	return p
}

func TestAFaultAtAnyStepAndAnotherInTheRecoveryLeaveEachRecordOnce(t *testing.T) {
	for _, setup := range setups {
		for _, story := range stories {
			t.Run(fmt.Sprint(setup, "/", story.name), func(t *testing.T) {
				t.Parallel()
				var start func(*testing.T) *world
				var calls []*call
				synctest.Test(t, func(t *testing.T) {
					w := newWorld(t, setup)
					story.prepare(w)
					start = w.fork(w.tree())
					p := w.newProcess("worker")
					calls = p.play(story.task, noFault)
					must(t, p.err)
					if _, pruned := w.tree()[stateFolder+"000000000032.ledger.json"]; pruned != (story.name == "checkpoint") {
						t.Fatal("the story must cross a checkpoint if it is named so")
					}
				})
				cases := 0
				for step, c := range calls {
					// The manifests before a checkpoint are all read, and removed, alike.
					if step > 1 && strings.Contains(c.name, "0000000000") && sameButForDigits(c, calls[step-1], calls[step-2]) {
						continue
					}
					for _, fate := range c.fates() {
						for try := range *recoveries {
							cases++
							if !inSample(cases) {
								continue
							}
							t.Run(fmt.Sprintf("%d-%s-%d", step, fate, try), func(t *testing.T) {
								synctest.Test(t, func(t *testing.T) { failTwice(start(t), story, fault{step, fate}, try) })
							})
						}
					}
				}
				t.Logf("%d calls, %d cases", len(calls), cases)
			})
		}
	}
}

func sameButForDigits(calls ...*call) bool {
	shapes := map[string]bool{}
	for _, c := range calls {
		shapes[strings.Map(func(r rune) rune { return map[bool]rune{true: '0', false: r}[r >= '0' && r <= '9'] }, c.name)] = true
	}
	return len(shapes) == 1
}

func failTwice(w *world, story story, first fault, try int) {
	task := story.task
	defer w.killAll()
	p := w.newProcess("worker")
	p.play(task, first)
	w.follow()
	if p.err == nil && story.name != "cleaner" { // a run that reports success has done it all
		w.requireHeld(w.outputs(), slices.Collect(maps.Keys(w.want)))
	}
	w.requireHeld(w.outputs(), w.deleted)

	random := rand.New(rand.NewPCG(uint64(first.step)<<8+uint64(len(first.fate)), uint64(try)))
	second := fault{random.IntN(40), []fate{failsBefore, failsAfter, killed}[random.IntN(3)]}
	p = p.restarted(first)
	p.play(task, second)
	w.follow()
	w.requireHeld(w.outputs(), w.deleted)

	p = p.restarted(second).run(task, convert)
	if late := w.calls(); len(late) > 0 {
		w.let(late[0], succeeds)
		w.mendLateDelete(late[0])
		p.run(convert)
	}
	w.requireExactlyOnce(p)
}
