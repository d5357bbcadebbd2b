package guarantees

import (
	"bytes"
	"context"
	"path"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// follower is a downstream job. It copies each output that the catalog says has changed, as that is at the time.
type follower struct {
	cursor catalog.Stamp
	copies map[string][]byte
}

// reader is the tree as a command sees it that has no settings, and meets no fault.
func (w *world) reader() tree.Tree {
	template, err := route.New(route.Options{})
	must(w.t, err)
	return tree.Tree{
		Target: w.newProcess("reader").target(), Formats: tree.Formats(), Compressions: tree.Compressions(), Log: quiet,
		Template: func(string) *route.Template { return template },
	}
}

func (w *world) follow() {
	w.t.Helper()
	if w.follower.copies == nil {
		w.follower.copies = map[string][]byte{}
	}
	survey, err := w.reader().Survey(context.Background(), tree.Selection{Topics: []string{topic}}, tree.Unlisted)
	must(w.t, err)
	defer survey.Close()
	for _, followed := range survey.Topics {
		since, now := w.follower.cursor, w.outputs()
		w.follower.cursor = followed.Journal.Published()
		if since.Commit > w.follower.cursor.Commit { // the state was restored
			since = catalog.Stamp{}
		}
		var fetched []string // last, as an erased path may have been written again
		for entry, err := range followed.Entries(context.Background(), catalog.Query{Since: since}) {
			must(w.t, err)
			delete(w.follower.copies, entry.Name)
			if entry.Erased {
				w.follower.forget(entry)
			}
			if !entry.Removed {
				fetched = append(fetched, entry.Name)
			}
		}
		for _, name := range fetched {
			w.follower.copies[name] = now[name].data
		}
	}
}

// audit gives what is not as the catalog says.
func (w *world) audit(work func(context.Context, restructure.AuditOptions) error) (faults []restructure.OutputFault) {
	w.t.Helper()
	must(w.t, work(context.Background(), restructure.AuditOptions{
		Tree: w.reader(), Log: quiet, Observe: func(restructure.Event) {},
		Report: func(fault restructure.OutputFault) { faults = append(faults, fault) },
	}))
	return faults
}

// requireCatalogued checks that the audit passes, that the entries count the rows, and that the follower has each output as it is.
func (w *world) requireCatalogued() {
	w.t.Helper()
	if w.restored { // so that the catalog lacks what has no source files left
		w.audit(restructure.Accept)
	}
	if faults := w.audit(restructure.Audit); len(faults) > 0 {
		w.t.Fatalf("audit: %+v", faults)
	}
	w.follow()
	journal, err := journal.Read(context.Background(), w.reader().Target, topic)
	must(w.t, err)
	for name, stored := range w.outputs() {
		if !strings.HasPrefix(name, "study/") || strings.HasSuffix(name, "/") || path.Ext(name) == ".json" {
			continue
		}
		if !bytes.Equal(w.follower.copies[name], stored.data) {
			w.t.Fatalf("the follower has %s as\n%s\nand the tree as\n%s", name, w.follower.copies[name], stored.data)
		}
		entry, err := journal.Catalog.Entry(context.Background(), target.Path{Name: name})
		must(w.t, err)
		rows := 0
		for _, times := range count(w.t, files{name: stored})[path.Ext(name)] {
			rows += times
		}
		if entry.Rows != int64(rows) {
			w.t.Fatalf("%s has %d rows, and the entry %+v", name, rows, entry)
		}
	}
}
