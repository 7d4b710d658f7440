/**
 * What all operators of a job share: its plan, and its view of the lake's tables and checkpoints.
 */
@NullMarked
package dev.firn.flink.internal.job;

import org.jspecify.annotations.NullMarked;
