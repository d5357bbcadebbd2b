package erase

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/radaroutputrestructure/radar-output-restructure/offsets/catalog"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

// This file refuses, before anything is recorded, an erasure that is most likely a slip, or would miss rows unseen.

// nearMatch is how many letters an ID may differ in from one that it is suggested for.
const nearMatch = 2

// checkTimes asks whether the tree can be selected from by time. A plan surveys all of it, for what the other files tell.
func (e *erasure) checkTimes(ctx context.Context) error {
	if e.From+e.To == "" {
		return nil
	}
	survey, err := e.Tree.Survey(ctx, tree.Selection{Topics: e.Topics, Projects: e.Projects, Users: e.Users, From: e.From, To: e.To}, tree.Listed)
	if err == nil {
		survey.Close()
	}
	return err
}

// checkInputs knows that the cleaner always leaves the newest file. Only an erasure takes that, and its rows are then gone from the tree too.
func (e *erasure) checkInputs() error {
	seemEmpty := e.inputs != nil && !e.KeepSources && len(e.inputs.Topics) == 0 && len(e.inputs.Skipped) == 0
	if seemEmpty && len(e.planned) > 0 && slices.ContainsFunc(e.survey.Topics, func(t *tree.Topic) bool { return t.Journal.Ledger.Len() > 0 }) {
		return tree.Usagef("the inputs %q have none of the source files that the tree knows: mount their volume or, if the files are gone, give --sources=false", e.Inputs)
	}
	return nil
}

// unmet gives what some options name, and neither the tree nor the sources have. A user must be in one of their projects.
func (e *erasure) unmet(o Options) (users, projects, topics []string) {
	metUsers, metProjects := map[string]bool{}, map[string]bool{}
	for p := range e.met {
		metProjects[p.Project] = true
		if len(o.Projects) == 0 || p.Project == "" || slices.Contains(o.Projects, p.Project) {
			metUsers[p.User] = true
		}
	}
	without := func(named []string, met map[string]bool) []string {
		return slices.DeleteFunc(slices.Clone(named), func(name string) bool { return met[name] })
	}
	return without(o.Users, metUsers), without(o.Projects, metProjects), without(o.Topics, e.metTopics)
}

func (e *erasure) hasMetAll(o Options) bool { return len(slices.Concat(e.unmet(o))) == 0 }

// unmatched gives what is named, and is in no earlier erasure either.
func (e *erasure) unmatched(ctx context.Context) ([]string, error) {
	if e.hasMetAll(e.Options) {
		return nil, nil
	}
	users, projects, topics := e.unmet(e.Options)
	proofs, err := catalog.ReadProofs(ctx, e.state.Target)
	for _, proof := range proofs {
		users = slices.DeleteFunc(users, func(user string) bool { return proof.IsOf(catalog.Participant{User: user}) })
		projects = slices.DeleteFunc(projects, func(project string) bool { return proof.IsOf(catalog.Participant{Project: project}) })
		topics = slices.DeleteFunc(topics, func(topic string) bool { return proof.Topic == topic })
	}
	return slices.Concat(users, projects, topics), err
}

func (e *erasure) refuseUnmatched() error {
	var names []string
	for _, id := range e.receipt.Unmatched {
		names = append(names, fmt.Sprintf("%q%s", id, e.hint(id)))
	}
	return tree.Usagef("nothing in the tree, the sources or earlier erasures matches %s. Nothing was erased. "+
		"To keep out the rows that are yet to come, give --in-advance", strings.Join(names, ", "))
}

func (e *erasure) hint(id string) string {
	known := maps.Clone(e.metTopics)
	for p := range e.met {
		known[p.User], known[p.Project] = true, true
	}
	if known[id] {
		return " (not with those other flags)"
	}
	nearest, least := "", min(nearMatch, len(id)-1)+1
	for _, other := range slices.Sorted(maps.Keys(known)) {
		distance := levenshtein.ComputeDistance(strings.ToLower(id), strings.ToLower(other))
		if other != "" && route.CleanID(other) == id {
			distance = 0
		}
		if other != "" && distance < least {
			nearest, least = other, distance
		}
	}
	if nearest == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", nearest)
}
