// Package sample makes long tests cheaper under -short, which is how they run with the race detector. It leaves no test out.
package sample

import (
	"maps"
	"slices"
	"testing"
)

// Of gives all of a test's cases, or with -short every third. Tests that share a table start at different ones.
func Of[Case any](t *testing.T, cases map[string]Case) map[string]Case {
	if !testing.Short() {
		return cases
	}
	some, names := map[string]Case{}, slices.Sorted(maps.Keys(cases))
	for i := len(t.Name()) % min(3, len(names)); i < len(names); i += 3 {
		some[names[i]] = cases[names[i]]
	}
	return some
}

// Size gives that of an input, or with -short a tenth.
func Size(whole int) int {
	if testing.Short() {
		return whole / 10
	}
	return whole
}
