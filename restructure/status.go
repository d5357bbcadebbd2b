package restructure

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets"
	"github.com/radaroutputrestructure/radar-output-restructure/source"
)

// TopicStatus is how far one topic is, among the files that the inputs hold now.
type TopicStatus struct {
	Topic    string `json:"topic"`
	Excluded bool   `json:"excluded"`
	// Done counts files that were converted whole.
	Done    int           `json:"done"`
	Waiting int           `json:"waiting"`
	Damaged []DamagedFile `json:"damaged"`
	// LastCommit is zero if there was none.
	LastCommit time.Time `json:"lastCommit,omitzero"`
	// OldestWaiting is a path, and WaitingSince that file's time.
	OldestWaiting string    `json:"oldestWaiting,omitempty"`
	WaitingSince  time.Time `json:"waitingSince,omitzero"`
	// LeaseOwner is blank if nobody works on the topic.
	LeaseOwner string `json:"leaseOwner,omitempty"`
	Gaps       []Gap  `json:"gaps"`
}

// DamagedFile is a source file of which only a part could be converted.
type DamagedFile struct {
	Path  string `json:"path"`
	Cause string `json:"cause"`
}

// Gap is an inclusive range of offsets between two files, that no file is known to have held.
type Gap struct {
	Partition int   `json:"partition"`
	From      int64 `json:"from"`
	To        int64 `json:"to"`
}

// Status reports on each topic in the inputs. It takes no lease and writes nothing.
func (j *Job) Status(ctx context.Context) ([]TopicStatus, error) {
	topics, err := j.list(ctx, false)
	if err != nil {
		return nil, err
	}
	statuses := make([]TopicStatus, len(topics))
	err = j.visit(ctx, topics, func(ctx context.Context, t *Topic) (err error) {
		statuses[slices.Index(topics, t)], err = t.status(ctx)
		return err
	})
	return slices.DeleteFunc(statuses, func(s TopicStatus) bool { return s.Topic == "" }), err
}

func (t *Topic) status(ctx context.Context) (TopicStatus, error) {
	journal, err := t.peek(ctx)
	if err != nil {
		return TopicStatus{}, err
	}
	status := TopicStatus{Topic: t.name, Excluded: t.options.Exclude, LastCommit: journal.LastCommit(), Damaged: []DamagedFile{}, Gaps: findGaps(t.files, journal)}
	for _, file := range t.files {
		switch entry, _ := journal.Entry(file.Path); {
		case !journal.State(file).IsConverted():
			status.Waiting++
		case entry.Damage != "":
			status.Damaged = append(status.Damaged, DamagedFile{file.Path, entry.Damage})
		default:
			status.Done++
		}
	}
	if oldest := t.oldestWaiting(journal); oldest != nil {
		status.OldestWaiting, status.WaitingSince = oldest.Path, oldest.Modified.UTC()
	}
	status.LeaseOwner, err = journal.LeaseOwner(ctx)
	return status, err
}

// findGaps looks across folders, since a partition's offsets may be spread over them.
func findGaps(files []*source.File, journal *offsets.Journal) []Gap {
	files = slices.SortedFunc(slices.Values(files), func(a, b *source.File) int {
		return cmp.Or(cmp.Compare(a.Partition, b.Partition), cmp.Compare(a.Start, b.Start))
	})
	gaps, partition, reached, endKnown := []Gap{}, -1, int64(-1), false
	for _, file := range files {
		if file.Partition != partition {
			partition, reached = file.Partition, -1
		} else if endKnown && file.Start > reached+1 && !journal.Covers(partition, reached+1, file.Start-1) {
			gaps = append(gaps, Gap{partition, reached + 1, file.Start - 1})
		}
		end := file.End
		if entry, ok := journal.Entry(file.Path); ok && entry.Version == file.Version {
			end = entry.End
		}
		reached, endKnown = max(reached, end), end >= 0
	}
	return gaps
}
