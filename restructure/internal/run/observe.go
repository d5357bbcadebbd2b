package run

import (
	"context"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/ledger"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/job"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/internal/merge"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
)

func (t *Topic) observe(kind job.EventKind, name string, count int64) {
	t.job.options.Observe(job.Event{Kind: kind, Topic: t.name, Name: name, Count: count})
}

func (t *Topic) observeWritten(w *merge.Written) {
	name := w.Entry.String()
	if w.Staged {
		_, wasPretended := t.removed[name]
		again := wasPretended || t.commits[w.Entry.Changed.Commit]
		t.job.options.Observe(job.Event{Kind: job.OutputWritten, Topic: t.name, Name: name, Count: w.Added, Again: again})
	}
	if t.job.options.DryRun { // which finds the same old rows in each batch
		w.Removed, t.removed[name] = max(w.Removed-t.removed[name], 0), max(w.Removed, t.removed[name])
	}
	if w.Removed > 0 {
		t.observe(job.RowsRemoved, name, w.Removed)
	}
	t.warnOfSharedFolder(w.Entry)
	delete(t.faulty, name)
	if w.Entry.Fault() != nil {
		t.faulty[name] = true
	}
	if w.Surprise == merge.None || w.Corruption != nil || w.Fault != nil {
		return
	}
	t.observe(job.OutputSurprised, name, 1)
	if w.Surprise == merge.Changed {
		t.log.Warn("an output is not as the catalog says: it is taken as it is, and new rows are compared with it", "output", name)
	} else {
		t.log.Warn("an output has no entry in the catalog: it is taken as it is, and new rows are compared with it", "output", name)
	}
}

// warnOfSharedFolder does so once for two IDs that are the same in a path.
func (t *Topic) warnOfSharedFolder(entry catalog.Entry) {
	for _, p := range entry.Participants {
		inPath := catalog.Participant{Project: route.CleanID(p.Project), User: route.CleanID(p.User)}
		met := t.participants[inPath]
		if slices.Contains(met, p) {
			continue
		}
		t.participants[inPath] = append(met, p)
		if len(met) > 0 {
			t.log.Warn("two participants share a folder, as a path keeps only the letters, digits, _ and - of an ID: their rows are all kept",
				"output", entry.String(), "one", met[0].Project+"/"+met[0].User, "other", p.Project+"/"+p.User)
		}
	}
}

// tell reports the faults that commits have met, whichever process made those, and records that it did.
func (t *Topic) tell(ctx context.Context, change *journal.Change) error {
	notices := t.journal.Ledger.Untold()
	for _, n := range notices {
		if slices.Contains(t.told, n) {
			continue
		}
		switch n.Kind {
		case ledger.SourceDamaged:
			t.observeDamage(n.Name, n.Count, n.Cause)
		case ledger.OutputHarmed:
			t.log.Error("an output was lost or changed: verify --repair restores the rows whose source files remain, and audit names it until then",
				"output", n.Name, "cause", n.Cause)
			t.observe(job.OutputHarmed, n.Name, 1)
		case ledger.OutputEmpty:
			t.log.Error("replaced an empty output: it is rebuilt from the source files that remain", "output", n.Name)
			t.observe(job.OutputHarmed, n.Name, 1)
		case ledger.OutputSetAside:
			t.log.Error("set a corrupt output aside: it is rebuilt from what can be read of it, and the source files that remain",
				"output", n.Name, "rows_kept", n.Count, "cause", n.Cause)
			t.observe(job.OutputSetAside, n.Name, 1)
		}
	}
	t.told = slices.Clone(notices)
	if len(notices) == 0 {
		return nil
	}
	change.Ledger.DropNotices()
	err := change.Commit(ctx)
	if err == nil {
		t.told = nil
	}
	return err
}

func (t *Topic) observeDamage(path string, records int64, cause string) {
	t.log.Error("a source file is damaged: what could be read is converted", "file", path, "records", records, "cause", cause)
	t.observe(job.FileDamaged, path, 1)
}

// timed is deferred at the start of a phase.
func (j *Job) timed(phase string, start time.Time) {
	j.options.Observe(job.Event{Kind: job.Timed, Name: phase, Duration: time.Since(start)})
}
