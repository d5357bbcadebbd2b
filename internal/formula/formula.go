// Package formula keeps spreadsheets from running text as a formula.
package formula

import "strings"

// Neutralise puts an apostrophe before text that a spreadsheet would run.
func Neutralise(text []byte) []byte {
	if len(text) == 0 || strings.IndexByte("=+-@\t\r", text[0]) < 0 {
		return text
	}
	return append([]byte{'\''}, text...)
}
