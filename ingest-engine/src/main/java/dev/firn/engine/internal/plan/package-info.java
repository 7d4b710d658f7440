/** Decides what each table needs: to be followed, copied or parked, and with which schema. */
@NullMarked
package dev.firn.engine.internal.plan;

import org.jspecify.annotations.NullMarked;
