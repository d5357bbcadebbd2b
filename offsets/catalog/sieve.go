package catalog

import "slices"

// This file has the one rule for whether a row is erased. Runs, readers, tables and the erasure itself all ask it.

// maxSieved bounds the participants of whom a sieve remembers the erasures.
const maxSieved = 1 << 14

// Row is what an erasure needs to know of a record.
type Row struct {
	// Participant is whose it is filed as. Users are all that its fields named userId have, at any depth.
	Participant
	Users []string
	// Millis is its time, if it is Timed. Received is its timeReceived, or 0.
	Millis, Received int64
	Timed            bool
}

// Verdict says what erasures make of a row.
type Verdict uint8

const (
	// Kept is a row that no erasure selects.
	Kept Verdict = iota
	// Timeless is kept too, but only for want of a time to go by.
	Timeless
	// Disputed is kept too: it is filed as someone else's, and names both an erased user and another.
	Disputed
	// Expired is erased by its age.
	Expired
	// Erased is selected by any other erasure.
	Erased
)

// Goes tells that the tree must not hold the row.
func (v Verdict) Goes() bool { return v >= Expired }

// Selects goes by the IDs alone.
func (e Erasure) Selects(p Participant) bool {
	return (e.User == "" || e.User == p.User) && (e.Project == "" || e.Project == p.Project)
}

// MayErase goes by the times of some rows alone.
func (e Erasure) MayErase(times Times) bool {
	if e.ByAge { // a row with a wrong clock may have been received in the span
		return times.Timeless || times.First < e.Until
	}
	return e.Span == Always || times.Timed && times.First < e.Until && e.From <= times.Last
}

// Judge goes by the row's times alone.
func (e Erasure) Judge(row *Row) Verdict {
	millis, timed, selected := row.Millis, row.Timed, Erased
	if e.ByAge {
		if !timed || row.Received > millis {
			millis = row.Received
		}
		timed, selected = millis >= earliestAge, Expired
	}
	switch {
	case e.Span == Always, timed && e.Holds(millis):
		return selected
	case timed:
		return Kept
	}
	return Timeless
}

// Sieve holds the rows of one topic against some erasures. It is for one goroutine.
type Sieve struct {
	erased Erasures
	topic  string
	known  map[Participant][]Erasure
	// last is the participant who was last asked for.
	last   Participant
	ofLast []Erasure
}

// Sieve makes one.
func (e Erasures) Sieve(topic string) *Sieve {
	return &Sieve{erased: e, topic: topic, known: map[Participant][]Erasure{}, ofLast: e.of(Participant{}, topic)}
}

// IsEmpty tells that nothing is erased.
func (s *Sieve) IsEmpty() bool { return s.erased.IsEmpty() }

// Of gives the erasures that apply to a participant's rows.
func (s *Sieve) Of(p Participant) []Erasure {
	if p == s.last || s.IsEmpty() {
		return s.ofLast
	}
	own, known := s.known[p]
	if !known {
		if len(s.known) == maxSieved {
			clear(s.known)
		}
		own = s.erased.of(p, s.topic)
		s.known[p] = own
	}
	s.last, s.ofLast = p, own
	return own
}

// Judge also gives the erasure that has decided, unless the row is just kept.
func (s *Sieve) Judge(row *Row) (Verdict, Erasure) {
	verdict, by := s.judgeAs(row.Participant, row)
	if verdict.Goes() {
		return verdict, by
	}
	namesAnother := false
	for _, user := range row.Users {
		other, otherBy := s.judgeAs(Participant{Project: row.Project, User: user}, row)
		if other > verdict {
			verdict, by = other, otherBy
		}
		namesAnother = namesAnother || !other.Goes()
	}
	if verdict.Goes() && namesAnother {
		return Disputed, by
	}
	return verdict, by
}

func (s *Sieve) judgeAs(p Participant, row *Row) (verdict Verdict, by Erasure) {
	for _, erasure := range s.Of(p) {
		if own := erasure.Judge(row); own > verdict {
			verdict, by = own, erasure
		}
	}
	return verdict, by
}

// OfEntry gives those that may take rows of an output, each once.
func (s *Sieve) OfEntry(entry *Entry) (all []Erasure) {
	if s.IsEmpty() {
		return nil
	}
	for _, p := range entry.Named() {
		for _, e := range s.Of(p) {
			if e.MayErase(entry.Times) && !slices.Contains(all, e) {
				all = append(all, e)
			}
		}
	}
	return all
}

// Named gives an output's participants, and those whom its rows mention.
func (e *Entry) Named() []Participant {
	named := slices.Clip(e.Participants)
	for _, user := range e.Mentioned {
		named = append(named, Participant{User: user})
	}
	return named
}

// Erases tells that some of a participant's rows with those times go for certain.
func (s *Sieve) Erases(p Participant, times Times) bool {
	return slices.ContainsFunc(s.Of(p), func(e Erasure) bool { return !e.ByAge && e.Covers(times) })
}

// ErasesSomeOf tells that an output has erased rows for certain. Its first and last time are those of rows.
func (s *Sieve) ErasesSomeOf(entry *Entry) bool {
	return slices.ContainsFunc(entry.Participants, func(p Participant) bool {
		at := func(millis int64) bool { return s.Erases(p, Times{First: millis, Last: millis, Timed: entry.Timed}) }
		return s.Erases(p, entry.Times) || len(entry.Participants) == 1 && (at(entry.First) || at(entry.Last))
	})
}
