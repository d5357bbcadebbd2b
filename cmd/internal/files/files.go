// Package files lists the outputs that the catalog has, and lets a job follow them with a cursor.
package files

import (
	"bufio"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/parallel"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/offsets/journal"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

const checkedAtOnce, parallelReads = 256, 16

// Options are the flags of the command.
type Options struct {
	tree.Selection
	As string
	// Since and Save name files of cursors.
	Since, Save string
}

// List is one listing.
type List struct {
	options     Options
	print       printer
	since, next cursor
	faults      int
}

// cursor is how far someone has followed a tree.
type cursor struct {
	// Tree is its ID.
	Tree   string                   `json:"tree"`
	Topics map[string]catalog.Stamp `json:"topics"`
	// Erasures is the digest of those that the follower was told of.
	Erasures string `json:"erasures,omitempty"`
}

// New reads the cursor, if there is one.
func New(options Options) (*List, error) {
	l := &List{options: options, print: printers[options.As]}
	if l.print.line == nil {
		return nil, tree.Usagef("--as is %q, and must be text, csv, json or sha256sum", options.As)
	}
	if _, err := options.Span(); err != nil || options.Since == "" {
		return l, err
	}
	text, err := os.ReadFile(options.Since)
	if errors.Is(err, fs.ErrNotExist) && options.Since == options.Save { // the first night of a job
		return l, nil
	} else if err != nil {
		return nil, tree.Usagef("--since: %v", err)
	}
	if json.Unmarshal(text, &l.since) != nil || l.since.Topics == nil {
		return nil, tree.Usagef("--since: %s is not a cursor that --save wrote", options.Since)
	}
	return l, nil
}

var errIncomplete = errors.New("some outputs may have no entry in the catalog yet, and are left out: audit --accept enters them")

// Write lists the outputs, by topic and then in the catalog's order. The next cursor misses no commit that ran meanwhile.
func (l *List) Write(ctx context.Context, from tree.Tree, out io.Writer, log *slog.Logger) error {
	identity, err := journal.ReadIdentity(ctx, from.Target)
	if err != nil {
		return err
	}
	if l.since.Tree != "" && l.since.Tree != identity.ID {
		return tree.Usagef("the cursor is of the tree %s, and this is another, or has lost its state: start again without it", l.since.Tree)
	}
	survey, err := from.Survey(ctx, l.options.Selection, tree.Unlisted)
	if err != nil {
		return err
	}
	defer survey.Close()
	l.next = cursor{Tree: identity.ID, Topics: map[string]catalog.Stamp{}, Erasures: survey.Erased.Digest(catalog.Erasures{})}
	maps.Copy(l.next.Topics, l.since.Topics)
	if err := l.checkChains(ctx, survey, log); err != nil {
		return err
	}
	lines := bufio.NewWriter(out)
	fmt.Fprint(lines, l.print.header)
	var failures []error
	for _, topic := range survey.Topics {
		if identity.ID != "" { // else it is a cursor before the first entry of any tree
			l.next.Topics[topic.Name] = topic.Journal.Published()
		}
		if err := l.writeTopic(ctx, lines, topic, log); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", topic.Name, err))
		}
	}
	if l.since.Topics == nil { // else those without a line have merely not changed
		survey.NameUnmatched()
	}
	switch err := errors.Join(append(failures, lines.Flush())...); {
	case err != nil:
		return err
	case l.faults > 0:
		return fmt.Errorf("%w: %d of the outputs are not as the catalog says, and audit tells more", tree.ErrDamaged, l.faults)
	case !survey.IsCataloged:
		return fmt.Errorf("%w: %w", tree.ErrDamaged, errIncomplete)
	}
	return nil
}

// checkChains starts a topic again whose state was restored since the cursor. Such state cannot name the
// files that it has forgotten, so after an erasure the follower must start again itself.
func (l *List) checkChains(ctx context.Context, survey *tree.Survey, log *slog.Logger) error {
	for name, since := range l.since.Topics {
		if len(l.options.Topics) > 0 && !slices.Contains(l.options.Topics, name) {
			continue
		}
		isRestored := since.Commit > 0
		if i := slices.IndexFunc(survey.Topics, func(topic *tree.Topic) bool { return topic.Name == name }); i >= 0 {
			var err error
			isRestored, err = isOfOtherChain(ctx, survey.Topics[i], since)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		if isRestored && l.since.Erasures != l.next.Erasures {
			return tree.Usagef("the state of %s was restored since the cursor was saved, and someone was erased: "+
				"delete all that was taken from the tree, and start again without the cursor", name)
		}
		if isRestored {
			log.Warn("the state was restored since the cursor was saved: all of the topic is listed", "topic", name)
			delete(l.since.Topics, name)
			delete(l.next.Topics, name)
		}
	}
	return nil
}

// isOfOtherChain tells that the journal lacks a commit, or has made another with its number since.
func isOfOtherChain(ctx context.Context, topic *tree.Topic, commit catalog.Stamp) (bool, error) {
	if published := topic.Journal.Published(); topic.Err != nil || published.Commit <= commit.Commit {
		return topic.Err == nil && published != commit, nil
	}
	for entry, err := range topic.Journal.Entries(ctx, catalog.Query{Since: commit}) {
		if err != nil || entry.Changed.Commit <= commit.Commit {
			return err == nil, err
		}
	}
	return false, nil
}

func (l *List) writeTopic(ctx context.Context, lines *bufio.Writer, topic *tree.Topic, log *slog.Logger) error {
	for entries, err := range parallel.Chunks(topic.Entries(ctx, catalog.Query{Since: l.since.Topics[topic.Name]}), checkedAtOnce) {
		if err != nil {
			return err
		}
		var files []*file
		for _, entry := range entries {
			if !entry.Removed || !entry.Purged && l.since.Topics != nil && l.options.As != "sha256sum" {
				files = append(files, newFile(topic.Name, entry))
			}
		}
		if l.options.As == "sha256sum" {
			err = parallel.Each(ctx, parallelReads, files, func(ctx context.Context, f *file) error { return f.sum(ctx, topic) })
		}
		for _, f := range files {
			switch {
			case err != nil:
			case f.fault != "":
				l.faults++
				log.Error("left out an output that is not as the catalog says", "output", f.entry.String(), "fault", string(f.fault))
			case f.sha256 != nil || l.options.As != "sha256sum":
				err = l.print.line(lines, *f)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sum reads an output, and gives it its SHA-256 if it is intact.
func (f *file) sum(ctx context.Context, topic *tree.Topic) error {
	stored := topic.File(f.entry)
	output, err := stored.Open(ctx)
	f.fault = stored.Fault
	if output == nil {
		return err
	}
	defer output.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, output.Bytes())
	f.sha256 = sum.Sum(nil)
	return err
}

// WriteCursor writes the one that follows the listing. Call it only once all lines are out.
func (l *List) WriteCursor(out io.Writer) error { return json.NewEncoder(out).Encode(l.next) }
