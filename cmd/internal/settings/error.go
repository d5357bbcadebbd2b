package settings

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/radaroutputrestructure/radar-output-restructure/internal/spelling"
)

// Error is a wrong setting. It is the only kind of error that [Load] returns, and never holds a secret.
type Error struct {
	// Where is "file:line", a flag or a variable. It is blank for a default.
	Where string
	// Key is the dotted name of the setting, if one is to blame.
	Key string
	Err error
}

func (e *Error) Error() string {
	parts := []string{e.Where, e.Key, e.Err.Error()}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), ": ")
}

func (e *Error) Unwrap() error { return e.Err }

// origin tells who gave a setting. The zero origin is a default.
type origin struct {
	rank  rank
	where string
}

// rank orders origins: the higher overrides the lower.
type rank int

const (
	fromFile rank = iota + 1
	fromEnvironment
	fromFlag
)

// Problem makes an [*Error] that blames a dotted key, such as "paths.path.format". It points
// to where that setting was given or, if it was not, to the nearest block around it.
func (s *Settings) Problem(key string, err error) error {
	given := key
	for !s.given(given) && strings.Contains(given, ".") {
		given = given[:strings.LastIndexByte(given, '.')]
	}
	return &Error{Where: s.origins[given].where, Key: key, Err: err}
}

func (s *Settings) problemf(key, format string, arguments ...any) error {
	return s.Problem(key, fmt.Errorf(format, arguments...))
}

func (s *Settings) given(key string) bool { return s.origins[key].rank != 0 }

var oneWord = regexp.MustCompile(`^[\pL\pN_.,$+-]*$`)

// shown quotes a wrong value, unless it is more than a word: a slip
// in the indentation folds the next line, perhaps a secret, into it.
func shown(value string) string {
	if !oneWord.MatchString(value) {
		return "the value"
	}
	return strconv.Quote(value)
}

// suggest ends a message about an unknown word.
func suggest(word string, names []string) string {
	valid := "valid here: " + strings.Join(names, ", ")
	if name, edits := spelling.Nearest(word, names); edits <= (max(utf8.RuneCountInString(word), len(name))+1)/2 {
		return fmt.Sprintf("did you mean %q? (%s)", name, valid)
	}
	return valid
}
