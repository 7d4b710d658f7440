/** Threads and parallel tasks for all modules. */
@NullMarked
package dev.firn.catalog.concurrent;

import org.jspecify.annotations.NullMarked;
