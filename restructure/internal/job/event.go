package job

import "time"

// Event is something that a job did or saw. Later versions may add kinds.
type Event struct {
	Kind  EventKind
	Topic string
	// Name is the file, or for Timed the phase.
	Name     string
	Count    int64
	Duration time.Duration
	// Again says of an output that the pass has written it before.
	Again bool
}

// EventKind says what an [Event] is, and what it counts.
type EventKind uint8

// Package restructure says what each kind counts.
const (
	FilesPlanned EventKind = iota + 1
	FileRead
	FileDamaged
	OutputWritten
	OutputSetAside
	SkippedDone
	SkippedYoung
	SkippedExcluded
	SkippedOverLimit
	TopicBusy
	TopicFailed
	OldestWaiting
	Timed
	RowsRemoved
	OutputSurprised
	RowsErased
	SkippedErased
	RowsExpired
	RowsAgeless
	OutputExpired
	OutputHarmed
	FilesUnread
	TopicKnown
	LastRecords
)
