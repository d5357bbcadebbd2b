package cmd

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/radaroutputrestructure/radar-output-restructure/cmd/internal/participants"
	"github.com/radaroutputrestructure/radar-output-restructure/internal/spelling"
	"github.com/radaroutputrestructure/radar-output-restructure/restructure/tree"
)

// This file has the flags that select a part of the tree.

const (
	participantsUsage = "only the users in this CSV `file`, each in the timezone and between the from and to that it may give"
	underPseudonyms   = ", and under its pseudonym"
)

func (a *app) addSelectionFlags(command *cobra.Command, selection *tree.Selection) {
	addWindowFlags(command, selection)
	set := command.Flags()
	set.Var((*repeated)(&selection.Topics), "topic", "only this `topic`; repeat it for more")
	set.Var((*repeated)(&selection.Projects), "project", "only the project with this `ID`; repeat it for more")
	set.Var((*repeated)(&selection.Users), "user", "only the user with this `ID`; repeat it for more")
	set.StringVar(&selection.Day, "day", "", "only this `date`, in UTC")
	set.StringSliceVar(&a.flags.buckets, "bucket", nil, "also search these `buckets`, if paths.bucket spreads the tree")
}

func (a *app) addListFlags(command *cobra.Command, usage string) {
	command.Flags().StringVar(&a.flags.participants, "participants", "", participantsUsage+usage)
	command.Flags().BoolVar(&a.flags.realIDs, "real-ids", false, "give the real IDs, whatever other columns --participants has")
}

// selectUnderPseudonyms is for a command that hands rows over. It gives nil if those are to have the real IDs.
func (a *app) selectUnderPseudonyms(selection *tree.Selection) (map[string]string, error) {
	list, err := a.selectListed(selection)
	switch {
	case err != nil || a.flags.realIDs:
		return nil, err
	case list.Pseudonyms == nil && len(list.Unknown) > 0:
		return nil, usageError{fmt.Errorf(`%s has the column %q and none named "pseudonym", so the result would have the real IDs: `+
			"rename the column that has the pseudonyms, or give --real-ids", a.flags.participants, list.Unknown[0])}
	}
	return list.Pseudonyms, nil
}

// selectByRealIDs is for a command that tells of the tree itself, and so knows no pseudonyms.
func (a *app) selectByRealIDs(selection *tree.Selection) error {
	list, err := a.selectListed(selection)
	mayBeMisspelt := slices.ContainsFunc(list.Unknown, func(name string) bool { return spelling.IsNear(name, "pseudonym") || strings.HasPrefix(name, "pseud") })
	if err == nil && (list.Pseudonyms != nil || mayBeMisspelt) && !a.flags.realIDs {
		return usageError{fmt.Errorf("%s has pseudonyms, and this command would show the real IDs: give --real-ids, or run it on an extract that copy has made", a.flags.participants)}
	}
	return err
}

// selectListed selects the users on the list of --participants, or those of them that --user names.
func (a *app) selectListed(selection *tree.Selection) (participants.List, error) {
	file := a.flags.participants
	if file == "" {
		return participants.List{}, nil
	}
	list, err := participants.Read(file)
	if err != nil {
		return list, usageError{fmt.Errorf("--participants: %w", err)}
	}
	for _, user := range selection.Users {
		if !slices.Contains(list.Users, user) {
			return list, usageError{fmt.Errorf("--user %q is not listed in %s", user, file)}
		}
	}
	if len(selection.Users) == 0 {
		selection.Users = list.Users
	}
	selection.Periods = list.Periods
	return list, nil
}
