package iceberg

import (
	"cmp"
	"slices"

	"github.com/radaroutputrestructure/radar-output-restructure/restructure/route"
)

// This file orders the inputs of a sync, so that their rows can be sorted a few at a time.

func outputsAmong(inputs []input) []input {
	return slices.DeleteFunc(slices.Clone(inputs), func(in input) bool { return in.replaced != nil })
}

// haveSeveralForms tells that some outputs may be copies of each other.
func haveSeveralForms(outputs []input) bool {
	return slices.ContainsFunc(outputs, func(in input) bool {
		a, b := in.output, outputs[0].output
		return a.Match.Extension != b.Match.Extension || a.Path.Bucket != b.Path.Bucket || a.Template != b.Template || isUncataloged(a) != isUncataloged(b)
	})
}

// A cluster takes in the next until it has this many inputs or rows, so that small outputs are fetched ahead.
const clusterInputs, clusterRows = 256, 32 << 10

// job is inputs that one worker turns into data files. Those of a cluster may have rows that sort between each other.
type job struct {
	clusters [][]input
	rows     int64
}

// newPlacer gives where an input's row of some user and time sorts, by what the paths of all outputs tell.
func newPlacer(outputs []input) func(in input, user string, micros int64) position {
	some := func(test func(input) bool) bool { return slices.ContainsFunc(outputs, test) }
	// Copies of a row must meet in one cluster, whatever their templates.
	hasCopies := haveSeveralForms(outputs)
	byDay := !hasCopies || !some(func(in input) bool { return dayOf(in.From) < dayOf(in.Until-1) })
	byProject := !some(func(in input) bool { return in.shared && in.Project == "" })
	byUser := byProject && !some(func(in input) bool { return in.shared && in.User == "" })
	byFolder := some(func(in input) bool { return in.shared })
	return func(in input, user string, micros int64) (p position) {
		p.micros = micros
		if byDay {
			p.day = dayOf(in.start())
		}
		if byProject {
			p.project = in.Project
		}
		if byUser {
			p.user = user
		}
		if hasCopies && byFolder {
			p.project, p.user = route.CleanID(p.project), route.CleanID(p.user)
		}
		return p
	}
}

// planJobs puts the inputs in the order of their rows.
func planJobs(inputs []input) (jobs []*job) {
	place := newPlacer(outputsAmong(inputs))
	start := func(in input) position { return place(in, in.User, in.start()) }
	slices.SortStableFunc(inputs, func(a, b input) int { return start(a).compare(start(b)) })

	var reached position
	var clustered, rows int64
	for i, in := range inputs {
		isNewPartition := i == 0 || start(in).partition != reached.partition
		isApart := isNewPartition || start(in).compare(reached) >= 0
		if isNewPartition || isApart && jobs[len(jobs)-1].rows >= rowsPerFile {
			jobs = append(jobs, new(job))
		}
		j := jobs[len(jobs)-1]
		if j.clusters == nil || isApart && (clustered >= clusterInputs || rows >= clusterRows) {
			j.clusters, clustered, rows = append(j.clusters, inputs[i:i]), 0, 0
		}
		clustered, rows = clustered+1, rows+in.rows
		cluster := &j.clusters[len(j.clusters)-1]
		*cluster = (*cluster)[:len(*cluster)+1]
		j.rows += in.rows
		end := place(in, in.User, max(in.Until, in.start()+1))
		if in.start() == noTime {
			end.micros = timeless.Until
		}
		if in.replaced != nil {
			end = place(in, in.replaced.lastUser, in.Until)
		}
		if isApart || end.compare(reached) > 0 {
			reached = end
		}
	}
	return jobs
}

// position is where a row sorts.
type position struct {
	partition
	user   string
	micros int64
}

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.day, other.day), cmp.Compare(p.project, other.project), cmp.Compare(p.user, other.user), cmp.Compare(p.micros, other.micros))
}
