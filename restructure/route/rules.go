package route

import (
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Rules are an edition of the way in which records are read and routed. A tree records them
// with its settings, so that a row is looked for where the rules that wrote it put it.
type Rules int

const (
	// FirstRules are the original's, and those of state formats 1 and 2.
	FirstRules Rules = iota
	// CurrentRules take the time that a record means, an ID from wherever it has one, and the letters of any script.
	CurrentRules
)

// Rules are the current ones, unless the template was restored.
func (t *Template) Rules() Rules { return t.description.Rules }

// Departed tells that the first rules may have given one of the records so far another place.
func (r *Router) Departed() bool { return r.departed }

// clean gives what a path keeps of a value.
func (rules Rules) clean(value string) string {
	if rules == FirstRules || isASCII(value) {
		return strings.Map(keepASCII, value)
	}
	afterLetter := false
	return norm.NFC.String(strings.Map(func(r rune) rune {
		// Many scripts write their vowels as marks.
		afterLetter = unicode.IsLetter(r) || afterLetter && unicode.IsMark(r)
		if afterLetter || unicode.IsNumber(r) {
			return r
		}
		return keepASCII(r)
	}, norm.NFC.String(value)))
}

// cleanValue matches what any rules keep, and cleanASCIIValue the part of that in ASCII.
const cleanValue, cleanASCIIValue = `[\pL\pN\pM_-]+`, `[A-Za-z0-9_-]+`

func keepASCII(r rune) rune {
	if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '_' || r == '-' {
		return r
	}
	return -1
}

func isASCII(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r > unicode.MaxASCII })
}

// CleanID gives an ID as it stands in a new path. If that is blank, the path says "unknown-user" or the like.
func CleanID(id string) string { return shorten(CurrentRules.clean(id), maxName) }

// CleanIDs gives an ID as it may stand in the paths of a tree, whichever rules made those.
func CleanIDs(id string) []string {
	current, first := CleanID(id), shorten(FirstRules.clean(id), maxName)
	if current == first {
		return []string{current}
	}
	return []string{current, first}
}
