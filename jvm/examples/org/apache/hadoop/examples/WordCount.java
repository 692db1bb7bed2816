package org.apache.hadoop.examples;

import org.apache.hadoop.fs.Path;
import org.apache.hadoop.io.IntWritable;
import org.apache.hadoop.io.Text;
import org.apache.hadoop.mapreduce.Job;
import org.apache.hadoop.mapreduce.lib.input.FileInputFormat;
import org.apache.hadoop.mapreduce.lib.map.TokenCounterMapper;
import org.apache.hadoop.mapreduce.lib.output.FileOutputFormat;
import org.apache.hadoop.mapreduce.lib.reduce.IntSumReducer;
import org.apache.hadoop.util.GenericOptionsParser;

/** A stand-in for the class of hadoop-mapreduce-examples.jar that Google's pages run. */
public final class WordCount {
  private WordCount() {}

  public static void main(String[] args) throws Exception {
    System.out.println(
        "[dataproc-emulator] This wordcount is the emulator's stand-in for the one in"
            + " hadoop-mapreduce-examples.jar.");
    var options = new GenericOptionsParser(args);
    String[] paths = options.getRemainingArgs();
    if (paths.length < 2) {
      throw new IllegalArgumentException("wordcount takes one or more inputs, and then an output");
    }
    Job job = Job.getInstance(options.getConfiguration(), "word count");
    for (int position = 0; position < paths.length - 1; position++) {
      FileInputFormat.addInputPath(job, new Path(paths[position]));
    }
    FileOutputFormat.setOutputPath(job, new Path(paths[paths.length - 1]));
    job.setMapperClass(TokenCounterMapper.class);
    job.setReducerClass(IntSumReducer.class);
    job.setOutputKeyClass(Text.class);
    job.setOutputValueClass(IntWritable.class);
    System.exit(job.waitForCompletion(true) ? 0 : 1);
  }
}
