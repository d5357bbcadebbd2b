package catalog

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"path"
	"slices"
	"strings"

	"github.com/radaroutputrestructure/radar-output-restructure/target"
)

// erasedFolder has a file for each erasure. Its name says all that a writer needs, so that one listing gives them all:
// SALT.HASH, where the hash is of the IDs and the topic, and then .FROM.UNTIL unless it is of all times.
const erasedFolder = ".erased"

// ageSuffix ends the name of an erasure by age.
const ageSuffix = ".retention"

// Erasure selects rows that a tree must not hold. What is blank selects any.
type Erasure struct {
	Participant
	Topic string
	Span
	// ByAge goes by a row's age, which is the later of its time and when it was received. It needs a topic and no ID.
	ByAge bool
}

// Span has the Unix milliseconds from one up to, and without, another.
type Span struct{ From, Until int64 }

// Always also holds the rows that have no time.
var Always = Span{math.MinInt64, math.MaxInt64}

// Holds tells whether a time is in the span.
func (s Span) Holds(millis int64) bool { return s.From <= millis && millis < s.Until }

// Covers tells that all rows with those times are in the span.
func (s Span) Covers(t Times) bool {
	return s == Always || t.Timed && !t.Timeless && s.Holds(t.First) && s.Holds(t.Last)
}

// earliestAge is the start of 2010. A row from before it has a wrong clock, and so no age.
const earliestAge = 1_262_304_000_000

// Expiry erases the rows of a topic that are older than a time.
func Expiry(topic string, before int64) Erasure {
	return Erasure{Topic: topic, Span: Span{earliestAge, before}, ByAge: true}
}

// IsWhole tells that it leaves nothing of a user, or of a project. Only then does the ID go from the state too.
func (e Erasure) IsWhole() bool {
	return e.Topic == "" && e.Span == Always && (e.User == "") != (e.Project == "")
}

// key is what is hashed.
func (e Erasure) key() string {
	var parts []string
	for _, part := range [][2]string{{"user:", e.User}, {"project:", e.Project}, {"topic:", e.Topic}} {
		if part[1] != "" {
			parts = append(parts, part[0]+part[1])
		}
	}
	if e.ByAge {
		parts = append(parts, "age")
	}
	return strings.Join(parts, "\x00")
}

func (e Erasure) name(salt string) string {
	name := salt + "." + saltedHash(salt, e.key())
	if e.Span == Always {
		return name
	}
	name = fmt.Sprintf("%s.%x.%x", name, uint64(e.From), uint64(e.Until))
	if e.ByAge {
		name += ageSuffix
	}
	return name
}

func saltedHash(salt, text string) string {
	sum := sha256.Sum256([]byte(salt + text))
	return hex.EncodeToString(sum[:])
}

// Erasures are those of a tree, with salted hashes for their IDs. The zero value has none.
// It never changes, and is safe for concurrent use.
type Erasures struct {
	names []string // in order
	salts []string // more than one only if the first erasures ran at the same time
	// spans are by SALT.HASH.
	spans map[string][]Span
}

func newErasures(names []string) (Erasures, error) {
	e := Erasures{names: slices.Compact(slices.Sorted(slices.Values(names))), spans: map[string][]Span{}}
	for _, name := range e.names {
		salt, hash, span, err := parseErasure(name)
		if err != nil {
			return Erasures{}, err
		}
		e.salts, e.spans[salt+"."+hash] = append(e.salts, salt), append(e.spans[salt+"."+hash], span)
	}
	e.salts = slices.Compact(e.salts)
	return e, nil
}

func parseErasure(name string) (salt, hash string, _ Span, _ error) {
	salt, rest, _ := strings.Cut(name, ".")
	hash, times, isPartial := strings.Cut(rest, ".")
	if !isPartial {
		return salt, hash, Always, nil
	}
	var from, until uint64
	if _, err := fmt.Sscanf(times, "%x.%x", &from, &until); err != nil {
		return "", "", Span{}, fmt.Errorf("the state file %s/%s is not named as an erasure is: %w", erasedFolder, name, err)
	}
	return salt, hash, Span{int64(from), int64(until)}, nil
}

// ReadErasures gives those that a tree has recorded.
func ReadErasures(ctx context.Context, in target.Target) (Erasures, error) {
	names, err := in.ListState(ctx, erasedFolder)
	if err != nil {
		return Erasures{}, fmt.Errorf("cannot read what is erased: %w", err)
	}
	isNone := func(name string) bool { return strings.Contains(name, "-") || strings.HasPrefix(name, ".") } // such as a draft
	return newErasures(slices.DeleteFunc(names, isNone))
}

// Just gives some erasures and no others, under this one's salt if it has any.
func (e Erasures) Just(some ...Erasure) Erasures {
	salt := rand.Text()
	if len(e.salts) > 0 {
		salt = e.salts[0]
	}
	var names []string
	for _, one := range some {
		names = append(names, one.name(salt))
	}
	only, _ := newErasures(names) // they were just made
	return only
}

// Only is Just for whole projects and users.
func (e Erasures) Only(projects, users []string) Erasures {
	var some []Erasure
	for _, project := range projects {
		some = append(some, Erasure{Participant: Participant{Project: project}, Span: Always})
	}
	for _, user := range users {
		some = append(some, Erasure{Participant: Participant{User: user}, Span: Always})
	}
	return e.Just(some...)
}

// With adds one that is not recorded.
func (e Erasures) With(one Erasure) Erasures {
	all, _ := newErasures(slices.Concat(e.names, e.Just(one).names)) // they were parsed before
	return all
}

// IsEmpty tells that nothing is erased.
func (e Erasures) IsEmpty() bool { return len(e.names) == 0 }

// Equal tells that both have the same erasures, under the same salts.
func (e Erasures) Equal(other Erasures) bool { return slices.Equal(e.names, other.names) }

// spansOf gives the times of the erasures that have just those IDs and that topic.
func (e Erasures) spansOf(like Erasure) (spans []Span) {
	for _, salt := range e.salts {
		spans = append(spans, e.spans[salt+"."+saltedHash(salt, like.key())]...)
	}
	return spans
}

// Has takes IDs as the records have them, and tells whether either is erased wholly.
func (e Erasures) Has(project, user string) bool {
	isWhole := func(p Participant) bool { return slices.Contains(e.spansOf(Erasure{Participant: p}), Always) }
	return user != "" && isWhole(Participant{User: user}) || project != "" && isWhole(Participant{Project: project})
}

// of gives those that apply to a participant's rows in a topic. For a blank participant, they are those of anyone's rows.
func (e Erasures) of(p Participant, topic string) (all []Erasure) {
	likes := []Erasure{{Topic: topic, ByAge: true}}
	for _, user := range slices.Compact([]string{"", p.User}) {
		for _, project := range slices.Compact([]string{"", p.Project}) {
			who := Participant{Project: project, User: user}
			likes = append(likes, Erasure{Participant: who}, Erasure{Participant: who, Topic: topic})
		}
	}
	for _, like := range likes {
		for _, like.Span = range e.spansOf(like) {
			all = append(all, like)
		}
	}
	return all
}

// ExpiredBefore gives the Unix milliseconds up to which a topic's rows are erased by their age, or 0.
func (e Erasures) ExpiredBefore(topic string) (until int64) {
	for _, span := range e.spansOf(Expiry(topic, 0)) {
		until = max(until, span.Until)
	}
	return until
}

func isExpiryOf(name, topic string) bool {
	salt, _, _ := strings.Cut(name, ".")
	return strings.HasPrefix(name, salt+"."+saltedHash(salt, Expiry(topic, 0).key()))
}

// Digest is equal for equal erasures, once some are left out. It gives no ID away, and is blank for none.
// Those by age do not count, as they change by the hour.
func (e Erasures) Digest(without Erasures) string {
	names := slices.DeleteFunc(slices.Clone(e.names), func(name string) bool {
		return slices.Contains(without.names, name) || strings.HasSuffix(name, ageSuffix)
	})
	if len(names) == 0 {
		return ""
	}
	return ContentID(strings.Join(names, " "))
}

// hiddenPath is .erased/SALT/HASH, and then a name that keeps the tombstones of one time bin together in the catalog.
func hiddenPath(salt string, of target.Path) target.Path {
	return target.Path{Name: path.Join(erasedFolder, salt, saltedHash(salt, of.String()), "~"+saltedHash(salt, path.Base(of.Name))[:4])}
}

// ErasedName is how a follower of the catalog gets the tombstone of an erased output: as .erased/SALT/HASH.
func (e *Entry) ErasedName() string { return path.Dir(e.Name) }

// HasFolderOf tells that a sink which partitions by field has put a source file under an erased ID, as in "userId=ID/".
func (e Erasures) HasFolderOf(path string) bool {
	if !MayHaveIDFolder(path) {
		return false
	}
	for folder := range strings.SplitSeq(path, "/") {
		field, id, _ := strings.Cut(folder, "=")
		field = field[strings.LastIndex(field, ".")+1:]
		if field == "userId" && e.Has("", id) || field == "projectId" && e.Has(id, "") {
			return true
		}
	}
	return false
}

// MayHaveIDFolder tells whether the erasures need be read for [Erasures.HasFolderOf].
func MayHaveIDFolder(path string) bool { return strings.Contains(path, "Id=") }
