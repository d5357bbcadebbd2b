package tree

import (
	"context"
	"errors"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
)

// This file refuses a selection by time that would miss some rows, or take others than were meant.

// ErrMisdated says that a file's path and entry do not tell the time of its rows.
var ErrMisdated = errors.New("it is filed after 2199, as the original and earlier releases did with times in milliseconds: copy the whole tree, which mends that")

// IsMisdated tells an output for which the first rules took a smaller unit for seconds.
func (f *File) IsMisdated() bool {
	isFar := route.MayBeSmallerUnit(f.Match.Span.From.UnixMilli()) || f.Entry != nil && route.MayBeSmallerUnit(f.Entry.Last)
	return isFar && f.topic != nil && f.topic.shapeOf(f.Entry).Template.Rules == route.FirstRules
}

func (f *File) checkDate() error {
	if !f.IsMisdated() {
		return nil
	}
	return Usagef("%v cannot be selected by time, as %v", f.Path, ErrMisdated)
}

// checkDates reads only the pages that have such a time.
func (t *Topic) checkDates(ctx context.Context) error {
	if t.Err != nil || !t.survey.picker.goesByTime {
		return nil
	}
	far := catalog.Query{During: func(times catalog.Times) bool { return route.MayBeSmallerUnit(times.Last) }}
	for entry, err := range t.Journal.Entries(ctx, far) {
		if err == nil && !entry.Removed && t.survey.picker.picksAny(entry.Participants) {
			err = t.File(entry).checkDate()
		}
		if err != nil {
			return t.unlessDamagedPage(err)
		}
	}
	return nil
}

// checkListedDate is for an output whose entry was not read, if it has one.
func (s *Survey) checkListedDate(ctx context.Context, l *located) (err error) {
	if !s.picker.goesByTime || !route.MayBeSmallerUnit(l.Match.Span.From.UnixMilli()) || !s.picker.mayPick(l.Match) {
		return nil
	}
	topic := s.topic(l.Match.Topic)
	file := s.file(l, topic)
	file.Entry, err = topic.Journal.Catalog.LiveEntry(ctx, l.Path)
	if err := topic.unlessDamagedPage(err); err != nil {
		return err
	}
	return file.checkDate()
}
