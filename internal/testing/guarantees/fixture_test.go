package guarantees

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

var writeFixture = flag.String("write-fixture", "", "the `folder` in which to store the state of this version, for a new format")

// fixtureTime is that of each output, since git keeps no times and a local file's version holds one.
var fixtureTime = time.Unix(1e9, 0)

func withFixtureTime(tree files) files {
	for name, stored := range tree {
		tree[name] = file{stored.data, fixtureTime}
	}
	return tree
}

// A fixture has a checkpoint that holds the first file, a commit of the second, and one of the third that is not finished.
var fixtureFiles = [][3]int{{0, 0, 4}, {1, 0, 4}, {0, 4, 10}}

func inEachFixture(t *testing.T, test func(t *testing.T, w *world, folder string)) {
	for kind, objects := range map[string]bool{"local": false, "objects": true} {
		t.Run(kind, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, newWorld(t, setup{objects: objects, redis: true}), "/"+kind) })
		})
	}
}

func (w *world) loadFixture(folder string) {
	var err error
	w.offsets, err = os.ReadFile(folder + "/redis.json")
	must(w.t, err)
	w.addToTree(withFixtureTime(readFolder(w.t, folder+"/tree")))
	for _, f := range fixtureFiles {
		w.sink(f[0], f[1], f[2])
	}
}

// Never change what is in testdata: it is what users have on their disks.
func TestStateOfFormat1IsFinishedWithoutSourcesOrSettingsAndContinued(t *testing.T) {
	finishAndContinue(t, "testdata/format1", true)
}

func TestStateOfFormat2IsFinishedWithoutSourcesOrSettingsAndContinued(t *testing.T) {
	finishAndContinue(t, "testdata/format2", false)
}

func TestStateOfFormat3IsFinishedWithoutSourcesOrSettingsAndContinued(t *testing.T) {
	finishAndContinue(t, "testdata/format3", false)
}

func finishAndContinue(t *testing.T, fixture string, lacksCatalog bool) {
	t.Helper()
	inEachFixture(t, func(t *testing.T, w *world, folder string) {
		w.loadFixture(fixture + folder)
		if count(t, w.tree())[".csv"][8] > 0 {
			t.Fatal("the last commit is finished already")
		}
		sources := w.sources
		w.sources = files{}
		other := w.newProcess("with other settings")
		other.gzip = true
		other.run(convert)
		w.requireHeld(w.outputs(), slices.Collect(maps.Keys(w.want)))

		w.sources = sources
		p := w.newProcess("worker")
		statuses, err := p.job().Status(context.Background())
		if err != nil || len(statuses) != 1 || statuses[0].Done != len(fixtureFiles) {
			t.Fatalf("status: %+v, %v", statuses, err)
		}
		w.sink(0, 10, 14)
		p.run(convert)
		err = restructure.Audit(context.Background(), restructure.AuditOptions{Tree: w.reader(), Log: quiet, Report: func(fault restructure.OutputFault) {
			if !lacksCatalog || fault.Fault != tree.Unknown {
				t.Errorf("audit: %+v", fault)
			}
		}})
		if errors.Is(err, tree.ErrDamaged) != lacksCatalog || err != nil && !lacksCatalog {
			t.Errorf("audit: %v", err)
		}
		if lacksCatalog {
			w.audit(restructure.Accept) // for the outputs that got no rows since
		}
		w.requireExactlyOnce(p.run(convert, clean))
	})
}

func TestStateOfANewerFormatIsRefusedByNameAndLeftAlone(t *testing.T) {
	inEachFixture(t, func(t *testing.T, w *world, folder string) {
		w.loadFixture("testdata/format1" + folder)
		w.newProcess("this version").run(convert)
		name := fmt.Sprintf("%s/%012d.json", topic, w.highestManifest()+1)
		w.addToTree(files{".restructure/" + name: {data: []byte(`{"number":"of another type","format":4}`)}})
		before := w.tree()
		for _, task := range []task{convert, clean} {
			err := fmt.Sprint(causes(task(context.Background(), w.newProcess("worker"))))
			if !strings.Contains(err, name) || !strings.Contains(err, "state format 4") {
				t.Errorf("got %s", err)
			}
		}
		if !maps.EqualFunc(before, w.tree(), func(a, b file) bool { return a.version() == b.version() }) || len(w.deleted) > 0 {
			t.Error("something was changed")
		}
	})
}

func (w *world) highestManifest() (highest int) {
	for name := range w.tree() {
		if number, err := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(name, stateFolder), ".json")); err == nil {
			highest = max(highest, number)
		}
	}
	return highest
}

func TestStateThatIsWrittenNowCanBeAFixture(t *testing.T) {
	inEachFixture(t, func(t *testing.T, w *world, folder string) {
		for i, f := range fixtureFiles {
			w.sink(f[0], f[1], f[2])
			switch i {
			case 0:
				w.newProcess("worker").run(convert)
				w.commitNothing(checkpointGap - 2)
			case 1:
				w.newProcess("worker").run(convert)
			}
		}
		w.addToTree(withFixtureTime(w.tree()))
		w.dieAfterCommitting()
		folder = cmp.Or(*writeFixture, t.TempDir()) + folder
		writeFolder(t, folder+"/tree", withFixtureTime(w.tree()))
		must(t, os.WriteFile(folder+"/redis.json", w.offsets, 0o644))

		again := newWorld(t, w.setup)
		again.loadFixture(folder)
		again.requireExactlyOnce(again.newProcess("worker").run(convert))
	})
}
