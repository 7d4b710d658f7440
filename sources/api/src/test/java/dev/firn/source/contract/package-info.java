/** The tests that every source must pass. They ship as the test jar of the source API. */
package dev.firn.source.contract;
