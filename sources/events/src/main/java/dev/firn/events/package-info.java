/**
 * Change events as a source: the settings that all event sources share, and the source types {@code
 * files} and {@code flink}.
 */
@NullMarked
package dev.firn.events;

import org.jspecify.annotations.NullMarked;
