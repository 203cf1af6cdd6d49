// Package authority admits writes from one epoch at a time. Once N+1 commits,
// N cannot.
//
// Every write transaction enters through the fence: it takes a shared advisory
// lock, then compares its authority with the one stored in the database. A new
// leader takes that lock exclusively to raise the stored one, so it waits for
// or ends every older transaction, and all later ones fail the comparison. A
// trigger on every table rejects a write that did not enter this way. No clock
// is part of the argument, and nothing depends on the state of a connection.
//
// A DB reads, on any main. Only a Term writes, and only a Keeper makes terms:
// it waits for an election, takes the database over, migrates it, and runs the
// workers until the lease or the database is lost. A main that cannot write
// hands leadership to one that can.
//
// A write ends in one of three ways: committed, refused with nothing changed,
// or ErrUnknown, when the connection was lost during the commit, or its wait for
// a synchronous standby was cut short.
//
// A database that is behind the mark in Raft serves no request and no term, until
// the right one is back or a person accepts the loss.
package authority
