# dataproc-emulator run -- tofu apply

terraform {
  required_providers {
    google = { source = "hashicorp/google" }
  }
}

variable "team" {
  default = "data"
}

variable "workers" {
  default = 2
}

provider "google" {
  poll_interval = "250ms"
}

locals {
  region = "us-central1"
}

resource "google_dataproc_autoscaling_policy" "main" {
  policy_id = "main"
  location  = local.region

  worker_config {
    max_instances = 2 * var.workers
  }

  basic_algorithm {
    yarn_config {
      graceful_decommission_timeout = "30s"
      scale_up_factor               = 0.5
      scale_down_factor             = 0.5
    }
  }
}

resource "google_dataproc_cluster" "drivers" {
  name   = "drivers"
  region = local.region
  labels = { team = var.team }

  cluster_config {
    worker_config {
      num_instances = var.workers
    }

    software_config {
      image_version = "2.2-debian12"
    }

    endpoint_config {
      enable_http_port_access = true
    }

    lifecycle_config {
      idle_delete_ttl = "1800s"
    }

    auxiliary_node_groups {
      node_group_id = "pool"

      node_group {
        roles = ["DRIVER"]

        node_group_config {
          num_instances = 2
        }
      }
    }
  }
}

resource "google_dataproc_cluster" "scaled" {
  name   = "scaled"
  region = local.region

  cluster_config {
    autoscaling_config {
      policy_uri = google_dataproc_autoscaling_policy.main.name
    }
  }
}

# The provider cannot give a job a driver scheduling config, so it runs without a driver group.
resource "google_dataproc_job" "pi" {
  region = local.region

  placement {
    cluster_name = google_dataproc_cluster.scaled.name
  }

  spark_config {
    main_class    = "org.apache.spark.examples.SparkPi"
    jar_file_uris = ["file:///usr/lib/spark/examples/jars/spark-examples.jar"]
  }
}

resource "google_dataproc_batch" "clean" {
  batch_id = "clean"
  location = local.region

  runtime_config {
    version    = "2.2"
    properties = { "spark.executor.instances" = "3" }
  }

  # Dataproc fills this block in, and the provider would replace a batch that lacks it.
  environment_config {
    execution_config {
      subnetwork_uri = "default"
    }
  }

  pyspark_batch {
    main_python_file_uri = "gs://example/clean.py"
  }
}

resource "google_dataproc_workflow_template" "report" {
  name     = "report"
  location = local.region

  placement {
    managed_cluster {
      cluster_name = "report"

      config {
        gce_cluster_config {
          zone = "${local.region}-a"
        }
      }
    }
  }

  jobs {
    step_id = "render"

    spark_job {
      main_class = "com.example.Render"
    }
  }
}

data "google_client_config" "current" {}

resource "google_dataproc_session_template" "notebook" {
  name     = "projects/${data.google_client_config.current.project}/locations/${local.region}/sessionTemplates/notebook"
  location = local.region
  labels   = { team = var.team }

  jupyter_session {
    kernel       = "PYTHON"
    display_name = "notebook"
  }
}

resource "google_dataproc_cluster_iam_member" "viewer" {
  cluster = google_dataproc_cluster.drivers.name
  region  = local.region
  role    = "roles/dataproc.viewer"
  member  = "user:ada@example.com"
}

resource "google_dataproc_job_iam_member" "viewer" {
  job_id = google_dataproc_job.pi.reference[0].job_id
  region = local.region
  role   = "roles/dataproc.viewer"
  member = "user:ada@example.com"
}

resource "google_dataproc_autoscaling_policy_iam_member" "viewer" {
  policy_id = google_dataproc_autoscaling_policy.main.policy_id
  location  = local.region
  role      = "roles/dataproc.viewer"
  member    = "user:ada@example.com"
}
