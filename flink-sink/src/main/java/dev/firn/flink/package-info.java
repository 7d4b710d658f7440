/**
 * Firn's tables from Apache Flink: {@link FirnJob} runs a pipeline file, and {@link FirnSink} takes
 * a job's own stream.
 */
@NullMarked
package dev.firn.flink;

import org.jspecify.annotations.NullMarked;
