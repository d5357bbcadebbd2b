package guarantees

import (
	"bytes"
	"context"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/cryptotest"
	"testing/synctest"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

const leaver = "user0"

var everyStep = flag.Bool("every-step", false, "interrupt erasures at each call, and not only at the writes and a seventh of the others")

var isMinor = regexp.MustCompile(`^(list|read|get|open|sync|redis|source list|source open)`)

func isLeavers(number int) bool { return number/2%2 == 0 }

func hourOf(number int) int { return number % 1000 / 8 }

// extent is what an erasure takes.
type extent string

const (
	wholly      extent = ""
	fromAnHour  extent = "from the second hour"
	byRetention extent = "all of the first hour"
)

var extents = []extent{wholly, fromAnHour, byRetention}

// withdrawal is a world's part in an erasure.
type withdrawal struct {
	extent extent
	// firstHour is the Unix time of the first records.
	firstHour int64
	// shared puts both users in one file.
	shared bool
	// begun says that the leaver's rows may be gone, and inSources that their records go too.
	begun, inSources bool
}

// withdraw comes before any record. Retention needs a clock, and records, that are past 2010.
func (w *world) withdraw(extent extent) {
	w.extent = extent
	if extent == byRetention {
		w.firstHour = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
		time.Sleep(time.Until(time.Unix(w.firstHour, 0).AddDate(0, 1, 0)))
	}
}

func (w *world) isErased(number int) bool {
	switch w.extent {
	case fromAnHour:
		return isLeavers(number) && hourOf(number) > 0
	case byRetention:
		return hourOf(number) == 0
	}
	return isLeavers(number)
}

func (w *world) template() *route.Template {
	if !w.shared {
		return nil
	}
	template, err := route.New(route.Options{Format: "${projectId}/${topic}/${filename}", Extension: ".csv"})
	must(w.t, err)
	return template
}

func erase(ctx context.Context, p *process) error {
	options := restructure.EraseOptions{Tree: p.world.reader(), InAdvance: true, Log: quiet}
	options.Tree.Target = p.target()
	if p.world.redis {
		options.Registry = registry{p}
	}
	receipt, err := p.eraseWith(ctx, options)
	if err == nil && len(receipt.Undecided) > 0 {
		return fmt.Errorf("undecided: %v", receipt.Undecided)
	}
	return err
}

func (p *process) eraseWith(ctx context.Context, options restructure.EraseOptions) (restructure.Receipt, error) {
	secondHour := time.Unix(p.world.firstHour, 0).Add(time.Hour)
	switch p.world.extent {
	case byRetention:
		return restructure.Expire(ctx, options, map[string]time.Duration{topic: time.Since(secondHour)}, tree.Listed)
	case fromAnHour:
		options.From = secondHour.Format(time.RFC3339)
	}
	if p.world.inSources {
		options.Source, options.Inputs = sink{p}, []string{"in"}
	}
	options.Users = []string{leaver}
	return restructure.Erase(ctx, options)
}

func (w *world) erase() {
	w.t.Helper()
	w.begun = true
	w.newProcess("another eraser").run(erase)
}

// traces names the files and folders that have the ID.
func traces(in files) (names []string) {
	for name, file := range in {
		if strings.Contains(name, leaver) || bytes.Contains(file.data, []byte(leaver)) {
			names = append(names, name)
		}
	}
	return names
}

// left names the erased records among some files, and for a whole erasure all that has the ID.
func (w *world) left(in files) (names []string) {
	if w.extent == wholly {
		return traces(in)
	}
	for name, file := range in {
		if !strings.HasSuffix(name, ".csv") {
			continue
		}
		for row := range strings.Lines(string(file.data)) {
			if number, err := strconv.Atoi(strings.TrimSpace(row[strings.LastIndex(row, ",")+1:])); err == nil && w.isErased(number) {
				names = append(names, fmt.Sprint(name, ": ", number))
			}
		}
	}
	return names
}

// forget is what docs/catalog.md has a follower do with the tombstone of an erased output.
func (f follower) forget(erased catalog.Entry) {
	salt := strings.Split(erased.ErasedName(), "/")[1]
	maps.DeleteFunc(f.copies, func(name string, _ []byte) bool {
		return fmt.Sprintf(".erased/%s/%x", salt, sha256.Sum256([]byte(salt+name))) == erased.ErasedName()
	})
}

func (w *world) requireNoTrace() {
	w.t.Helper()
	if names := w.left(w.tree()); len(names) > 0 {
		w.t.Fatalf("there is still %q", names)
	}
}

// requireErased ends each test of an erasure.
func (w *world) requireErased() {
	w.t.Helper()
	last := w.newProcess("last").run(convert)
	if w.extent == byRetention { // which records nothing while nothing is due
		w.erase()
	}
	w.requireExactlyOnce(last)
	w.requireNoTrace()
	for name, data := range w.follower.copies {
		if len(w.left(files{name: {data: data}})) > 0 {
			w.t.Fatalf("the follower has kept %s", name)
		}
	}
}

func (l local) Remove(ctx context.Context, staging string, file target.Staged) (bool, error) {
	return do(ctx, l.process, "take away "+file.Name, func() (bool, error) { return l.Target.Remove(ctx, staging, file) })
}

func (l local) RemoveEmptyFolders(ctx context.Context, bucket string, picks func(string) bool) error {
	return act(ctx, l.process, "remove folders", func() error { return l.Target.RemoveEmptyFolders(ctx, bucket, picks) })
}

func (s sink) Replace(ctx context.Context, object source.Object, content *io.SectionReader) error {
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	_, err = inMemory(ctx, s.process, "source replace "+object.Path, func(w *world) (any, error) {
		old, exists := w.sources[object.Path]
		if !exists || old.version() != object.Version {
			return nil, source.ErrChanged
		}
		w.sources[object.Path] = file{data, old.modified}
		return nil, nil
	})
	return err
}

// atEachStep plays a task in a prepared world to learn its calls, and then gives a test a new such world for each.
func atEachStep(t *testing.T, prepare func(*world), task task, test func(w *world, step int, c *call)) {
	for _, setup := range []setup{setups[0], setups[2]} {
		for _, how := range []withdrawal{{}, {shared: true}, {extent: fromAnHour, shared: setup.objects}, {extent: byRetention, shared: !setup.objects}} {
			t.Run(fmt.Sprint(setup, "/shared=", how.shared, "/", how.extent), func(t *testing.T) {
				t.Parallel()
				var start func(*testing.T) *world
				var calls []*call
				synctest.Test(t, func(t *testing.T) {
					w := newWorld(t, setup)
					w.shared = how.shared
					w.withdraw(how.extent)
					prepare(w)
					start = w.fork(w.tree())
					p := w.newProcess("worker")
					calls = p.play(task, noFault)
					must(t, p.err)
				})
				for step, c := range calls {
					minor := isMinor.MatchString(c.name) || step > 1 && sameButForDigits(c, calls[step-1], calls[step-2])
					followsPut := step > 0 && strings.HasPrefix(calls[step-1].name, "put")
					if !inSample(step) || minor && !followsPut && step%7 != 0 && !*everyStep {
						continue
					}
					t.Run(fmt.Sprint(step), func(t *testing.T) {
						synctest.Test(t, func(t *testing.T) {
							w := start(t)
							defer w.killAll()
							test(w, step, c)
						})
					})
				}
				t.Logf("%d calls", len(calls))
			})
		}
	}
}

// pauseAt does a task up to a call, and gives the function that lets it go on to its end.
func (p *process) pauseAt(task task, step int) (wake func()) {
	w := p.world
	next := func() bool {
		calls := w.calls()
		if len(calls) > 0 {
			w.let(calls[len(calls)-1], succeeds)
		}
		return len(calls) > 0
	}
	p.start(task)
	for range step {
		next()
	}
	w.t.Logf("paused at %v", w.calls())
	return func() {
		for more := true; more; {
			more = next()
		}
	}
}

// beforeErasure has files of both users, and an hour with only the leaver's rows.
func beforeErasure(w *world) {
	w.sink(0, 0, 4)
	w.sink(0, 4, 10)
	w.newProcess("earlier").run(convert)
	w.follow()
	w.begun = true
}

func TestAnErasureThatFailsAtAnyStepIsRunAgainAndLosesNoOtherRecord(t *testing.T) {
	prepare := func(w *world) {
		beforeErasure(w)
		w.inSources = w.extent != byRetention
	}
	atEachStep(t, prepare, erase, func(w *world, step int, c *call) {
		p, fates := w.newProcess("worker"), c.fates()
		p.play(erase, fault{step, fates[(step+*firstSeed)%len(fates)]})
		if p.err == nil {
			w.requireNoTrace()
		}
		w.requireHeld(w.outputs(), slices.Collect(maps.Keys(w.want)))
		w.sink(0, 10, 14)
		w.newProcess("service").run(convert)
		w.erase()
		if names := traces(w.sources); len(names) > 0 && w.extent == wholly {
			w.t.Fatalf("the ID is in %q", names)
		}
		w.newProcess("service").run(convert, clean)
		for _, late := range w.calls() {
			w.let(late, succeeds)
		}
		w.requireErased()
	})
}

func TestAWorkerThatIsPausedAtAnyStepCannotBringErasedRowsBack(t *testing.T) {
	prepare := func(w *world) {
		w.sink(0, 0, 4)
		w.newProcess("earlier").run(convert)
		w.commitNothing(checkpointGap - 3)
		w.sink(0, 4, 10)
		w.sink(0, 10, 18)
	}
	atEachStep(t, prepare, convert, func(w *world, step int, _ *call) {
		p := w.newProcess("worker")
		wake := p.pauseAt(convert, step)
		w.erase()
		w.requireNoTrace()
		if step%2 == 0 {
			w.newProcess("another worker").run(convert)
		}
		wake()
		w.requireNoTrace()
		w.requireErased()
	})
}

func TestAWorkerThatIsPausedAddsNoErasedRowAfterAnErasuresFirstCommit(t *testing.T) {
	prepare := func(w *world) {
		w.sink(0, 0, 4)
		w.sink(0, 4, 10)
	}
	atEachStep(t, prepare, convert, func(w *world, step int, _ *call) {
		wake := w.newProcess("worker").pauseAt(convert, step)
		ctx, state := context.Background(), journal.Options{Target: w.newProcess("eraser").target()}
		secondHour := (w.firstHour + 3600) * 1000
		selected := map[extent]catalog.Erasure{
			wholly:      {Participant: catalog.Participant{User: leaver}, Span: catalog.Always},
			fromAnHour:  {Participant: catalog.Participant{User: leaver}, Span: catalog.Span{From: secondHour, Until: catalog.Always.Until}},
			byRetention: catalog.Expiry(topic, secondHour),
		}[w.extent]
		erased := catalog.Erasures{}.Just(selected)
		_, err := erased.Prove(selected, time.Now(), 0).Record(ctx, state.Target)
		must(w.t, err)
		must(w.t, journal.New(topic, state).Update(ctx, func(_ context.Context, change *journal.Change) error {
			change.Catalog.Erasing(erased)
			return nil
		}))
		before := count(w.t, w.outputs())[".csv"]
		wake()
		for number, times := range count(w.t, w.outputs())[".csv"] {
			if w.isErased(number) && times != before[number] {
				w.t.Fatalf("record %d was added", number)
			}
		}
	})
}

func TestAnErasureThatIsPausedAtAnyStepTakesNoLaterRecord(t *testing.T) {
	atEachStep(t, beforeErasure, erase, func(w *world, step int, _ *call) {
		p := w.newProcess("worker")
		wake := p.pauseAt(erase, step)
		if step%2 == 0 {
			w.erase()
		}
		w.sink(0, 10, 14) // into the hour that was the leaver's
		w.sink(0, 14, 20)
		w.newProcess("service").run(convert, clean)
		wake()
		if p.err != nil { // as when the others have swept away its draft
			w.erase()
		}
		w.requireNoTrace()
		w.requireErased()
	})
}

func TestAnyScheduleWithAnErasureLeavesTheOtherRecordsOnce(t *testing.T) {
	for seed := *firstSeed; seed < *firstSeed+(*seeds+3)/4; seed++ {
		if !inSample(seed - *firstSeed) {
			continue
		}
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			cryptotest.SetGlobalRandom(t, uint64(seed))
			synctest.Test(t, func(t *testing.T) {
				random := rand.New(rand.NewPCG(uint64(seed), 1))
				w := newWorld(t, setup{objects: random.IntN(3) > 0, deduplicate: random.IntN(3) == 0, redis: random.IntN(2) == 0})
				w.shared, w.begun = random.IntN(2) == 0, true
				w.withdraw(extents[random.IntN(len(extents))])
				s := &schedule{world: w, Rand: random, asleep: map[any]int{}, ends: map[[2]int]int{}, eraseAt: 1 + random.IntN(scheduleSteps/2)}
				s.onlyPauses, s.auditsMeanwhile = s.oneIn(2), !w.objects
				defer func() {
					w.killAll()
					if t.Failed() {
						t.Logf("%v %+v:\n%s", w.setup, w.withdrawal, strings.Join(s.history, "\n"))
					}
				}()
				s.simulate()
				w.requireErased()
			})
		})
	}
}

// restartEraser runs an erasure from its step on, again and again until one succeeds.
func (s *schedule) restartEraser() {
	switch {
	case s.eraseAt == 0 || s.step < s.eraseAt:
	case s.eraser != nil && (s.eraser.gated.Load() || s.eraser.err == nil):
	default:
		s.eraser = s.newProcess("eraser")
		s.eraser.start(erase)
	}
}

// endErasure allows only what docs/guarantees.md says of a late write whose process is gone.
func (s *schedule) endErasure() {
	if s.eraseAt == 0 {
		return
	}
	if s.eraser.err != nil {
		s.erase()
	}
	s.configure("next").run(convert)
	if s.onlyPauses || len(s.left(s.tree())) == 0 || s.extent == byRetention {
		return
	}
	for number := range count(s.t, s.tree())[".csv"] {
		if s.isErased(number) && (!s.objects || len(s.audit(restructure.Audit)) == 0) {
			s.t.Fatalf("record %d is back, unnoticed or on a disk", number)
		}
	}
	s.erase()
}

func TestAnErasureFinishesStateOfFormat1AndLeavesNoTraceInIt(t *testing.T) {
	inEachFixture(t, func(t *testing.T, w *world, folder string) {
		w.loadFixture("testdata/format1" + folder)
		w.erase()
		w.requireNoTrace()
		w.sink(0, 10, 18)
		w.newProcess("worker").run(convert, clean)
		w.audit(restructure.Accept) // as format 1 has no catalog
		w.requireErased()
	})
}
