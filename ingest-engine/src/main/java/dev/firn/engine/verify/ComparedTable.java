package dev.firn.engine.verify;

import dev.firn.engine.plan.LakeTable;
import dev.firn.engine.plan.TableMapping;
import dev.firn.engine.plan.TableState;
import dev.firn.writer.MergeWriter;

/** A table that can be compared. The writer only makes batches, unless it is to repair. */
record ComparedTable(
    LakeTable target,
    TableMapping mapping,
    TableState state,
    boolean repairable,
    MergeWriter writer,
    InFlightKeys inFlight) {}
